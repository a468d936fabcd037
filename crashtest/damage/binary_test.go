package damage

import (
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/crashtest/proc"
	"github.com/stint/stint/tools/stint/stintbin"
)

const exitDamaged = 10

// served starts the real binary on the files and asks it with the commands that read jobs.
// It returns nil if the start is refused, and the exit code that verify gave before it.
func served(t *testing.T, scratch *stintbin.Service, files tree) (a answers, verified int) {
	service := proc.Service{Binary: scratch.Binary, Home: scratch.Home, Dir: filepath.Join(t.TempDir(), "data"), Flags: []string{"--slots", "0"}}
	files.become(service.Dir, nil)
	verified = scratch.Run("verify", "--dir", service.Dir).Code
	process := must(service.Start())
	defer process.Kill()
	if err := process.Ready(t.Context()); errors.Is(err, proc.ErrExited) && process.Wait() == exitDamaged {
		if now := readTree(service.Dir); !maps.Equal(files, now) {
			t.Fatalf("the refused start changed the directory, which now has %v", now.paths())
		}
		return nil, verified
	} else if err != nil {
		t.Fatalf("%v\n%s", err, service.LastWords())
	}
	a = answers{}
	for _, command := range []string{"list --json", "result 1", "result 3", "logs 1", "logs 3", "logs 4", "logs 5"} {
		switch r := scratch.Run(append(strings.Fields(command), "--socket", service.Socket())...); r.Code {
		case 0:
			a[command] = r.Stdout + r.Stderr
		case exitDamaged:
			a[command] = damaged
		default:
			t.Fatalf("%s exited %d: %s", command, r.Code, r.Stderr)
		}
	}
	return a, verified
}

func TestTheBinaryAnswersRightOrExitsTen(t *testing.T) {
	t.Parallel()
	sound, scratch := sealedDirectory(t), stintbin.New(t)
	right, verified := served(t, scratch, sound)
	if verified != 0 || right["result 1"] != "result of packed" {
		t.Fatalf("before any harm, verify exits %d and the answers are %v", verified, right)
	}
	outcomes := map[string]int{}
	for i, path := range sound.paths() {
		all := harms(path, sound[path])
		// One file in three is deleted. The others get a harm from their middle.
		h := all[min(i%3*len(all)/2, len(all)*2/3)]
		t.Run(h.String(), func(t *testing.T) {
			outcome := refused
			a, verified := served(t, scratch, h.of(sound))
			if a != nil {
				var err error
				if outcome, err = a.check(right); err != nil {
					t.Fatal(err)
				}
			}
			if outcomes[outcome]++; outcome != allRight && verified != exitDamaged {
				t.Errorf("the outcome is %q, and verify exited %d", outcome, verified)
			}
		})
	}
	t.Log(outcomes)
	if outcomes[refused] == 0 || outcomes[foundLater] == 0 {
		t.Errorf("the sample misses an outcome: %v", outcomes)
	}
}
