package client_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stint/stint/service/client"
)

// Nobody reads an idle connection, so this must be noticed before the request is sent.
func TestASubmitAfterTheServiceHasGoneIsNotLeftInDoubt(t *testing.T) {
	s, ctx := start(t)
	c := must(client.Dial(ctx, client.Options{Dir: s.Config.Dir, ResendFor: time.Millisecond}))
	defer c.Close()
	must(c.Submit(ctx, client.Spec{Kind: "task"}))
	check(s.Stop())
	if _, err := c.Submit(ctx, client.Spec{Kind: "task"}); !errors.Is(err, client.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}

// The clients of one process hand the reading to one another, and descriptors' numbers are reused.
func TestClientsThatComeAndGoGetOnlyTheirOwnReplies(t *testing.T) {
	s, ctx := start(t)
	var clients sync.WaitGroup
	for n := range 8 {
		clients.Go(func() {
			for round := range 25 {
				c, key := must(s.Dial()), strconv.Itoa(100*n+round)
				answer := must(c.Submit(ctx, client.Spec{Kind: "task", Key: key}))
				brief, cancel := context.WithTimeout(ctx, time.Duration(round)*200*time.Microsecond)
				if _, err := c.Wait(brief, answer.ID); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a wait that was given up: %v", err)
				}
				cancel()
				if job := must(c.Show(ctx, answer.ID)); job.Key != key {
					t.Errorf("job %d has the key %q, not %q", job.ID, job.Key, key)
				}
				check(c.Close())
			}
		})
	}
	clients.Wait()
}
