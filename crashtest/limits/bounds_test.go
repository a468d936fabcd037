package limits

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

const otherUser = 61_000

// forgetAtOnce keeps finished jobs from counting as growth.
var forgetAtOnce = []string{"--keep-jobs", "0", "--keep-keys", "0", "--keep-library-keys", "0"}

func clientAs(t *testing.T, s *stintbin.Service, uid int) *client.Client {
	if uid != os.Getuid() {
		stintbin.NeedRoot(t)
	}
	c := must(client.Dial(t.Context(), client.Options{Connect: func(context.Context) (net.Conn, error) { return dialAs(uid, s.Socket) }}))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// offer submits so many jobs, and returns the ids of those that are accepted and the refusals of the others.
func offer(t *testing.T, c *client.Client, jobs int, spec client.Spec) (ids []uint64, refusals []error) {
	for _, answer := range must(c.SubmitBatch(t.Context(), slices.Repeat([]client.Spec{spec}, jobs))) {
		if answer.Err != nil {
			refusals = append(refusals, answer.Err)
		} else {
			ids = append(ids, answer.ID)
		}
	}
	return ids, refusals
}

func TestUnfinishedJobsFillTheirBounds(t *testing.T) {
	const room = 2000
	for _, bound := range []struct {
		flag, value string
		uid         int
	}{
		{"--capacity", "2000", os.Getuid()}, {"--capacity-bytes", "128000", os.Getuid()},
		{"--user-jobs", "2000", otherUser}, {"--user-bytes", "128000", otherUser},
	} {
		t.Run(bound.flag, func(t *testing.T) {
			t.Parallel()
			s := start(t, append(forgetAtOnce, bound.flag, bound.value)...)
			c := clientAs(t, s, bound.uid)
			cycle(t, s, 30, func() {
				ids, refusals := offer(t, c, room+100, client.Spec{Kind: "task", Payload: make([]byte, 64)})
				if len(ids) != room {
					t.Fatalf("%d jobs were accepted, want %d", len(ids), room)
				}
				for _, refusal := range refusals {
					wantRefusal(t, refusal, protocol.Full, bound.flag+")")
				}
				must(c.CancelAll(t.Context(), ids))
			})
		})
	}
}

func TestFinishedJobsFillRetention(t *testing.T) {
	for flag, value := range map[string]string{"--keep-jobs": "1000", "--keep-bytes": "64000"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			s := start(t, flag, value, "--keep-library-keys", "200ms")
			c := s.Client()
			cycle(t, s, 18, func() {
				stintbin.Eventually(t, "a refusal", func() bool {
					ids, refusals := offer(t, c, 2000, client.Spec{Kind: "task", Payload: make([]byte, 64)})
					must(c.CancelAll(t.Context(), ids))
					for _, refusal := range refusals {
						wantRefusal(t, refusal, protocol.Full, flag)
					}
					return len(refusals) > 0
				})
				stintbin.Eventually(t, "retention to catch up", func() bool { return must(c.Status(t.Context())).Jobs.Canceled == 1000 })
			})
		})
	}
}

func TestConnectionsFillTheirBounds(t *testing.T) {
	for flag, uid := range map[string]int{"--max-connections": os.Getuid(), "--user-connections": otherUser} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			s := start(t, flag, "100", "--slots", "0")
			c := clientAs(t, s, uid)
			alone := func() bool { return must(c.Status(t.Context())).Connections == 1 }
			stintbin.Eventually(t, "the first client to be alone", alone)
			cycle(t, s, 18, func() {
				served, refusals := crowd(s, uid, 120)
				if len(served) != 99 {
					t.Fatalf("%d more clients were served, want 99", len(served))
				}
				for _, refusal := range refusals {
					wantRefusal(t, refusal, protocol.Unavailable, flag)
				}
				closeAll(served)
				stintbin.Eventually(t, "the connections to end", alone)
			})
		})
	}
}

func TestWaitingRequestsFillTheirBounds(t *testing.T) {
	for _, bound := range []struct {
		says    string
		request protocol.Request
		many    int
	}{
		{"requests are waiting already", &protocol.Wait{IDs: slices.Repeat([]uint64{1}, protocol.MaxBatch), Within: protocol.MaxWait}, 4000},
		{"may follow 1024", &protocol.ReadOutput{ID: 1, Within: protocol.MaxWait}, 1025},
	} {
		t.Run(bound.says, func(t *testing.T) {
			t.Parallel()
			s := start(t, "--slots", "0")
			c := s.Client()
			must(c.Submit(t.Context(), client.Spec{Kind: "task"}))
			requests := bytes.Repeat(frame(bound.request), bound.many)
			cycle(t, s, 6, func() {
				conn := must(net.Dial("unix", s.Socket))
				must(conn.Write(requests))
				wantRefusal(t, firstAnswer(conn), protocol.Unavailable, bound.says)
				must(0, conn.Close())
				stintbin.Eventually(t, "the connection to end", func() bool { return must(c.Status(t.Context())).Connections == 1 })
				// A claim is held for its whole time, and not turned away, only if the room is back.
				session := must(c.NewSession(client.SessionOptions{Kinds: []string{"other"}}))
				must(session.Claim(t.Context(), 1, 1))
				must(0, session.Close(t.Context()))
			})
		})
	}
}

func TestOutputFillsItsLimit(t *testing.T) {
	t.Parallel()
	s := start(t, "--max-output", "1MiB", "--slots", "1", "--keep-jobs", "1", "--keep-library-keys", "0")
	c := s.Client()
	u := cycle(t, s, 18, func() {
		job := must(c.Wait(t.Context(), must(c.Submit(t.Context(), must(client.Command("yes")))).ID))
		if job.State != client.Failed || !strings.Contains(job.Reason, "--max-output") {
			t.Fatalf("the job is %s: %s", job.State, job.Reason)
		}
		if _, err := c.Show(t.Context(), job.ID-1); !errors.Is(err, client.ErrNotFound) {
			t.Fatalf("the job before it is not forgotten: %v", err)
		}
	})
	level(t, "disk", u.disk, 1.5, 2<<20)
}
