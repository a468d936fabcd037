package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/crashtest/proc"
)

// A plant is a bug put into a copy of one source file, to show that the harness can fail.
type plant struct {
	name, file string
	// sound must occur exactly once in the file. It is replaced by faulty, in which § stands
	// for it, and PLANTED is true in a process that was told this plant's name.
	sound, faulty string
	// expose is trials of the kinds that the round runs on the real build. rule is what they must find broken.
	expose func(context.Context, *lab) error
	rule   []string
}

// plantVariable chooses the plant, so that one build serves for all.
const plantVariable = "STINT_PLANTED"

// plantedTrials is far more than any plant needs: the first violation ends them.
const plantedTrials = 150

func killsAt(t target) func(context.Context, *lab) error {
	return func(ctx context.Context, lab *lab) error {
		return lab.chain(ctx, setup{}, func(c *chain) error { return c.reachAll(slices.Repeat([]trial{{target: t}}, plantedTrials)) })
	}
}

func cutsAt(t target) func(context.Context, *lab) error {
	return func(ctx context.Context, lab *lab) error {
		return lab.cutPower(ctx, false, slices.Repeat([]trial{{target: t}}, plantedTrials))
	}
}

// skipped stands in for a call that returns an error.
const skipped = "func() error { if PLANTED { return nil }; return § }()"

var plants = []plant{
	{
		"no-fsync", "eventlog/disk/disk.go", "unix.Fdatasync(int(f.Fd()))", skipped,
		cutsAt(target{"reply.after", "ended"}), []string{oracle.Lost},
	},
	{
		"no-directory-sync", "eventlog/tail.go", "l.segmentDir.Sync()", skipped,
		cutsAt(target{point: "seal.before-dir-sync"}), []string{oracle.Lost},
	},
	{
		"reply-before-commit", "service/sequencer/commit.go", "if err := s.log.Commit(&c.batch)", `held := c.replies[:0]
		for _, r := range c.replies {
			if r.claim != nil || !PLANTED {
				held = append(held, r)
			} else {
				r.call.send(r.answer)
				r.call.Peer.Sink.Flush()
			}
		}
		c.replies = held
		§`,
		killsAt(target{"commit.before-write", "submitted"}), []string{oracle.Lost},
	},
	{
		"no-attempt-check", "projection/decide_report.go", "job.Attempt == hold.Attempt && job.Phase == Running", "(§ || PLANTED && job.Phase == Running)",
		killsAt(target{"reply.after", "report_refused"}), []string{oracle.Invented, oracle.Lost},
	},
	{
		"key-forgotten-in-snapshot", "projection/snapshot.go", "p := &page{number: image.Number", "for i := range cores { if PLANTED { cores[i].KeyHash[0]++ } }; §",
		killsAt(target{point: "snapshot.before-dir-sync"}), []string{oracle.Illegal},
	},
	{
		"damage-taken-for-torn-tail", "eventlog/survey.go", "errors.Is(later, io.EOF)", "PLANTED && later == nil || §",
		damageMidLog, []string{oracle.Lost},
	},
	{
		"no-output-sync", "service/store/outputs.go", "disk.SyncData(f)", skipped,
		cutsAt(target{"reply.after", "forgotten"}), []string{oracle.Lost},
	},
}

func (r *round) plantedFaults() (experiments []experiment) {
	if !r.planted {
		return nil
	}
	var building sync.Once
	var buildErr error
	for _, p := range plants {
		experiments = append(experiments, experiment{"planted/" + p.name, func(ctx context.Context, lab *lab) error {
			lab.binary, lab.env = filepath.Join(r.dir, "stint-planted"), []string{plantVariable + "=" + p.name}
			lab.tally = new(tally) // its kills prove nothing of the real build
			building.Do(func() {
				var overlay string
				if overlay, buildErr = writeOverlay(plants, r.source, r.dir); buildErr == nil {
					buildErr = proc.Build(ctx, lab.binary, "-tags=crashpoints", "-overlay="+overlay)
				}
			})
			if buildErr != nil {
				return buildErr
			}
			err := p.expose(ctx, lab)
			caught, ok := errors.AsType[*oracle.Violation](err)
			if !ok || !slices.Contains(p.rule, caught.Rule) {
				return errors.Join(fmt.Errorf("the planted fault was not caught as %q", p.rule), err)
			}
			firstLine, _, _ := strings.Cut(caught.Error(), "\n")
			r.tally.note("Planted fault %s: caught after %d kills: %.160s", p.name, lab.tally.kills, firstLine)
			return nil
		}})
	}
	return experiments
}

// writeOverlay writes the faulty files into dir, and returns the file that tells go build of them.
func writeOverlay(plants []plant, source, dir string) (string, error) {
	texts := map[string]string{} // by the path that each stands in for
	for _, p := range plants {
		path := filepath.Join(source, p.file)
		original, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		text := cmp.Or(texts[path], string(original))
		if n := strings.Count(text, p.sound); n != 1 {
			return "", fmt.Errorf("%s has changed: it holds %q %d times, not once; update the planted fault %s", p.file, p.sound, n, p.name)
		}
		faulty := strings.NewReplacer("§", p.sound, "PLANTED", fmt.Sprintf("(planted == %q)", p.name)).Replace(p.faulty)
		texts[path] = strings.Replace(text, p.sound, faulty, 1)
		pkg := filepath.Dir(path)
		texts[filepath.Join(pkg, "planted.go")] = fmt.Sprintf(`package %s; import "os"; var planted = os.Getenv(%q)`, filepath.Base(pkg), plantVariable)
	}
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for path, text := range texts {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprintf("planted-%d.go", len(overlay.Replace)))
		if err := os.WriteFile(overlay.Replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, "overlay.json")
	encoded, err := json.Marshal(overlay)
	return path, errors.Join(err, os.WriteFile(path, encoded, 0o600))
}
