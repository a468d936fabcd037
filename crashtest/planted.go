package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/crashtest/proc"
)

// A plant is a bug put into a copy of one source file, to show that the harness can fail.
type plant struct {
	name, file string
	// sound must occur exactly once in the file. It is replaced by faulty, in which § stands for it.
	sound, faulty string
	// expose is trials of the kinds that the round runs on the real build. rule is what they must find broken.
	expose func(context.Context, *lab) error
	rule   []string
}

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

var plants = []plant{
	{
		"no-fsync", "eventlog/disk/disk.go", "unix.Fdatasync(int(f.Fd()))", "nil",
		cutsAt(target{"reply.after", "ended"}), []string{oracle.Lost},
	},
	{
		"no-directory-sync", "eventlog/tail.go", "l.segmentDir.Sync()", "error(nil)",
		cutsAt(target{point: "seal.before-dir-sync"}), []string{oracle.Lost},
	},
	{
		"reply-before-commit", "service/sequencer/commit.go", "if err := s.log.Commit(&c.batch)", `held := c.replies[:0]
		for _, r := range c.replies {
			if r.claim != nil {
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
		"no-attempt-check", "projection/decide_report.go", "job.Attempt == hold.Attempt && job.Phase == Running", "job.Phase == Running",
		killsAt(target{"reply.after", "report_refused"}), []string{oracle.Invented, oracle.Lost},
	},
	{
		"key-forgotten-in-snapshot", "projection/snapshot.go", "p := &page{number: image.Number", "for i := range cores { cores[i].KeyHash[0]++ }; §",
		killsAt(target{point: "snapshot.before-dir-sync"}), []string{oracle.Illegal},
	},
	{
		"damage-taken-for-torn-tail", "eventlog/survey.go", "errors.Is(later, io.EOF)", "later == nil || §",
		damageMidLog, []string{oracle.Lost},
	},
	{
		"no-output-sync", "service/store/outputs.go", "return disk.SyncData(f)", "return nil",
		cutsAt(target{"reply.after", "forgotten"}), []string{oracle.Lost},
	},
}

func (r *round) plantedFaults() (experiments []experiment) {
	if !r.planted {
		return nil
	}
	for _, p := range plants {
		experiments = append(experiments, experiment{"planted/" + p.name, func(ctx context.Context, lab *lab) error {
			overlay, err := p.overlay(r.source, lab.dir)
			if err != nil {
				return err
			}
			lab.binary, lab.tally = filepath.Join(lab.dir, "stint"), new(tally) // its kills prove nothing of the real build
			if err := proc.Build(ctx, lab.binary, "-tags=crashpoints", "-overlay="+overlay); err != nil {
				return err
			}
			err = p.expose(ctx, lab)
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

// overlay writes the faulty file into dir, and returns the file that tells go build of it.
func (p plant) overlay(source, dir string) (string, error) {
	original, planted, overlay := filepath.Join(source, p.file), filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	text, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(text), p.sound); n != 1 {
		return "", fmt.Errorf("%s has changed: it holds %q %d times, not once; update the planted fault %s", p.file, p.sound, n, p.name)
	}
	faulty := strings.Replace(string(text), p.sound, strings.Replace(p.faulty, "§", p.sound, 1), 1)
	replacement, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: planted}})
	return overlay, errors.Join(err, os.WriteFile(planted, []byte(faulty), 0o600), os.WriteFile(overlay, replacement, 0o600))
}
