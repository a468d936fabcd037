package inspect

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

func verified(t *testing.T, dir string) *Verdict {
	t.Helper()
	verdict, err := Verify(t.Context(), open(t, dir), Quiet)
	must(t, err)
	return verdict
}

func TestVerifyNamesEachFileThatIsHurt(t *testing.T) {
	t.Parallel()
	dir, random := busyDirectory(t, 0, 2, true), rand.New(rand.NewPCG(1, 1))
	state, archive := latest(t, dir)
	if v := verified(t, dir); !v.Sound || v.Hash != state.Hash() || v.PackedEvents*v.Snapshots*v.OutputFiles == 0 {
		t.Fatalf("%+v", v)
	}
	for file, err := range archive.Outputs().Files() { // as retention would have
		must(t, err)
		if _, kept := state.Job(file.ID); !kept {
			must(t, os.Remove(file.Path))
		}
	}
	must(t, verified(t, dir).Err())
	for name := range contents(t, dir) {
		path := filepath.Join(dir, name)
		sound, err := os.ReadFile(path)
		if must(t, err); len(sound) == 0 || strings.HasPrefix(name, "output/") && !reportIsKept(t, dir, path) {
			continue
		}
		for _, how := range []string{"flip", "cut"} {
			must(t, os.WriteFile(path, harms[how]([]byte(string(sound)), random.IntN(len(sound))), 0o600))
			if v := verified(t, dir); v.Sound || v.Damage[0].File != path {
				t.Errorf("after a %s of %s: %+v", how, name, v.Damage)
			}
		}
		must(t, os.WriteFile(path, sound, 0o600))
	}
}

// reportIsKept tells whether anything still has the checksum of an output file. An early attempt's report is not packed.
func reportIsKept(t *testing.T, dir, path string) (kept bool) {
	archive := open(t, dir)
	must(t, archive.Events(archive.FirstSeq(), func(event projection.Event) error {
		if ended, ok := event.Body.(*projection.Ended); ok {
			reported, _ := archive.Outputs().Path(ended.ID, ended.Attempt, 1)
			kept = kept || reported == path
		}
		return nil
	}))
	return kept
}

// These pass every checksum.
func TestVerifyAndRepairOfWhatMakesNoSense(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*script){
		"job 1 is succeeded": func(s *script) {
			job, _ := s.state.Job(1)
			s.write(projection.Event{Time: s.now, Body: &projection.Started{Link: job.Link(), Attempt: 2}})
		},
		"does not decode": func(s *script) { s.batch.Append([]byte("nonsense")) },
		"is not the state that the events": func(s *script) {
			s.flush()
			_, err := s.log.WriteSnapshot(t.Context(), s.state.Seq, epoch, func(w io.Writer) error {
				s.state.LastID++
				return s.state.WriteSnapshot(w)
			})
			must(t, err)
		},
		"no pack has event 2": func(s *script) {
			for range 50 {
				s.set(projection.QueueSettings{})
				s.flush()
			}
			s.snapshot(t.Context())
			must(t, s.log.Trim(t.Context(), s.state.Seq, func(func(uint64) bool) {}))
		},
	} {
		s := newScript(t, 1024, keepAll)
		s.submit(nil)
		s.report(s.claim(), projection.EndSucceeded, "", "")
		spoil(s)
		dir := s.end()
		if err := verified(t, dir).Err(); !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		_, err := Repair(t.Context(), dir, Quiet)
		must(t, err)
		if v := verified(t, dir); !v.Sound || v.state.Total().Phases[projection.Succeeded] != 1 {
			t.Errorf("after the repair of %q: %+v", cause, v)
		}
	}
}
