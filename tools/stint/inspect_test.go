package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestReplayPrintsWhatListPrinted(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	type past struct {
		moment  replayed
		time    string
		listing string
	}
	var pasts []past
	for _, step := range [][]string{
		{"submit", "--kind", "nobody", "--payload", "x", "--label", "first"},
		{"run", "--", "echo", "hello"},
		{"queue", "pause", "default"},
		{"submit", "--delay", "1h", "--after", "1", "--", "true"},
		{"cancel", "1"},
		{"retry", "1"},
	} {
		s.OK(step...)
		for { // the runner may yet say that it has come or gone
			before := stintbin.JSON[replayed](t, s.OK("replay", "--hash", "--json"))[0]
			now := past{before, time.Now().Format(time.RFC3339Nano), s.OK("list", "--json")}
			if s.OK("replay", "--hash") == before.Hash {
				pasts = append(pasts, now)
				break
			}
		}
	}
	s.Stop()
	for _, then := range pasts {
		seq := formatID(then.moment.Seq)
		mustEqual(t, "the jobs at event "+seq, s.OK("replay", "--json", "--at", seq), then.listing)
		mustEqual(t, "the jobs at "+then.time, s.OK("replay", "--json", "--at", then.time), then.listing)
		mustContain(t, s.OK("replay", "--at", seq), then.moment.Hash, "QUEUE")
	}
	mustEqual(t, "the jobs long ago", s.OK("replay", "--json", "--at", "2001-02-03"), "")
	mustContain(t, s.OK("replay", "--queues", "--json"), `"paused":true`)
	mustContain(t, s.OK("diff", formatID(pasts[1].moment.Seq), s.Dir+"@end"), "~ job 1  accepted -> canceled", "+ job 3", "paused: false -> true")
	mustContain(t, s.OK("explain", "1", "--at", pasts[2].time), "accepted, and waiting", "stint queue resume default")

	mustContain(t, s.Exits(5, "replay", "--at", "9999").Stderr, "the last")
	s.Exits(5, "explain", "99")
	s.Exits(5, "events", "--job", "99")
	mustContain(t, s.Exits(2, "verify", "--dir", s.Home).Stderr, "there is no log")
	for _, bad := range [][]string{
		{"replay", "--at", "teatime"}, {"diff", "1", "nowhere"}, {"events", "--type", "begun"}, {"events", "--job", "x"},
		{"incident", "--since", "1h", "--until", "2h"}, {"explain"}, {"backup"}, {"backup", s.Home},
	} {
		s.Exits(2, bad...)
	}
}

func TestEventsFollowsAcrossACrash(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	follower := inBackground(t, s.Command("events", "--follow", "--json", "--type", "Service-Started,submitted"))
	follower.awaitOutput(`"seq":1,`)
	s.Restart()
	s.OK("submit", "--key", "later", "--kind", "nobody", "--payload", "x")
	follower.awaitOutput("after a crash")
	follower.awaitOutput(`"key":"later"`)
}

func TestTheToolsWorkOnAReadOnlyCopyAndKeepTextHarmless(t *testing.T) {
	t.Parallel()
	const nasty = "a\x1b[2Jb\u202ec"
	s := stintbin.Start(t)
	s.Exits(3, "run", "--label", nasty, "--env", "SECRET=hunter2", "--", "sh", "-c", `echo "$0"; exit 3`, nasty)
	copied := filepath.Join(s.Home, "copy")
	s.OK("backup", copied)
	user := &s.User
	if os.Geteuid() == 0 { // root could write to it anyway
		user = s.As(4242)
	}
	setModes := func(mode fs.FileMode) {
		mustDo(t, filepath.WalkDir(copied, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, mode) }))
	}
	setModes(0o555)
	defer setModes(0o700)
	for _, command := range [][]string{{"explain", "1"}, {"events"}, {"replay"}, {"diff", "start", "end"}, {"incident"}, {"trace"}, {"verify"}, {"repair"}} {
		for _, format := range [][]string{{"--dir", copied}, {"--dir", copied, "--json"}} {
			output := user.OK(append(command, format...)...)
			if output == "" || strings.ContainsAny(output, "\x1b\u202e") || strings.Contains(output, "hunter2") {
				t.Errorf("%v printed %q", command, output)
			}
			if command[0] == "trace" && !json.Valid([]byte(output)) {
				t.Errorf("the trace is no JSON: %s", output)
			} else if command[0] != "trace" && len(format) == 3 {
				stintbin.JSON[json.RawMessage](t, output)
			}
		}
	}
	mustContain(t, user.OK("explain", "1", "--dir", copied), `stdout | a\x1b[2Jb`, "exit code 3", "--dir "+copied+" retry 1")
	mustContain(t, s.OK("diff", copied, s.Dir), "No job, queue or schedule differs")
}

func TestAUserOfASharedServiceGetsTheirOwnStory(t *testing.T) {
	t.Parallel()
	s := stintbin.StartShared(t)
	alice, bob := s.As(4242), s.As(4243)
	id := alice.OK("submit", "--kind", "double", "--payload", "21", "--key", "hers")
	alice.OK("wait", id)
	mustContain(t, alice.OK("explain", id), "Job 1 succeeded. It ran once.", "key hers", "This comes from the service")
	for _, filter := range [][]string{{"events"}, {"events", "--job", id}} {
		mustContain(t, alice.OK(filter...), "submitted", "started", "attempt 1 succeeded")
	}
	mustEqual(t, "bob's events", bob.OK("events", "--type", "submitted,started,ended"), "")
	mustEqual(t, "another's job", bob.Exits(5, "explain", id).Stderr, strings.Replace(bob.Exits(5, "explain", "7").Stderr, "7", id, 1))
	bob.Exits(5, "events", "--job", id)
	follower := inBackground(t, bob.Command("events", "--follow"))
	bob.OK("submit", "--kind", "nobody", "--payload", "x", "--key", "his")
	follower.awaitOutput("key his")
}

func TestExplainTellsOfAForgottenJobAndOfProgress(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--keep-for", "1ms", "--keep-library-keys", "1ms")
	s.OK("submit", "--", "true")
	stintbin.Eventually(t, "job 1 to be forgotten", func() bool { return s.Run("show", "1").Code == 5 })
	mustContain(t, s.Exits(5, "explain", "1").Stdout, "Attempt 1 succeeded", "Retention forgot it")
	s.OK("submit", "--shell", "--", "stint progress 40% halfway; sleep 600")
	stintbin.Eventually(t, "the story to have the progress", func() bool { return strings.Contains(s.OK("explain", "2"), "progress is 40%, halfway") })
}

func TestDamageFromDiscoveryToRecovery(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	s.OK("run", "--key", "before", "--", "echo", "first")
	s.OK("queue", "pause", "held")
	s.OK("submit", "--key", "waiting", "--queue", "held", "--shell", "--", "echo ran >>effects")
	s.OK("submit", "--key", "doomed", "--kind", "nobody", "--payload", "x")
	s.OK("run", "--key", "after", "--", "echo", "last")
	s.Stop()
	segments, _ := filepath.Glob(filepath.Join(s.Dir, "log", "*"))
	mustDo(t, os.WriteFile(segments[0], bytes.Replace([]byte(fileText(segments[0])), []byte("doomed"), []byte("DOOMED"), 1), 0o600))

	for _, command := range [][]string{{"explain", "1"}, {"events"}, {"replay"}, {"diff", "start", "end"}, {"incident"}, {"trace"}, {"verify"}} {
		result := s.Exits(10, command...)
		if mustContain(t, result.Stderr, segments[0], "at offset", "stint repair"); result.Stdout == "" {
			t.Errorf("%v showed nothing", command)
		}
	}
	for _, event := range stintbin.JSON[protocol.Event](t, s.Exits(10, "events", "--json").Stdout) {
		mustEqual(t, "an event with a number", event.Seq > 0, true)
	}
	s.Exits(10, "backup", filepath.Join(s.Home, "copy"))
	s.Exits(10, "serve")
	mustContain(t, s.Exits(10, "repair").Stdout, segments[0], "job 2, unknown", "job 3, unknown")
	s.Exits(10, "verify")
	mending := stintbin.JSON[inspect.Mending](t, s.OK("repair", "--apply", "--json"))[0]
	mustContain(t, fileText(mending.Originals, "log/"+filepath.Base(segments[0])), "DOOMED")
	s.OK("verify")
	mustContain(t, s.OK("repair", "--apply"), "nothing to repair")

	s.Start()
	mustContain(t, s.Exits(1, "repair", "--apply").Stderr, "stop the service")
	s.OK("queue", "resume", "held")
	mustEqual(t, "the next id", s.OK("submit", "--queue", "held", "--", "true"), "5")
	s.OK("wait", "5")
	var states []string
	for _, job := range stintbin.JSON[protocol.Job](t, s.OK("list", "--json")) {
		states = append(states, job.Kind+" "+string(job.State))
	}
	mustEqual(t, "the jobs", fmt.Sprint(states), "[command succeeded command unknown lost unknown command succeeded command succeeded]")
	mustEqual(t, "output and effects", s.OK("logs", "1")+s.OK("logs", "4")+fileText(s.Home, "effects"), "firstlast")
	mustContain(t, s.OK("explain", "2"), "may have been lost to damage", "stint resolve 2")
	s.OK("resolve", "2", "--as", "not-applied", "--note", "no effects")
	s.OK("wait", "2")
	mustEqual(t, "the effects", fileText(s.Home, "effects"), "ran\n")
}

// fileText is empty for a file that is not there.
func fileText(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}
