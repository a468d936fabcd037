package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/stint/stint/crashtest/proc"
	"github.com/stint/stint/service/client"
)

const exitDamaged = 10

// damageMidLog flips a bit in an acknowledged commit that no seal covers yet, and that others
// follow. It looks like a torn write but for them, and the service must refuse to start.
func damageMidLog(ctx context.Context, lab *lab) error {
	const row, victim = "a flipped bit before the last commit", "the payload to damage"
	return lab.chain(ctx, setup{flags: append(slices.Clone(keepAll), "--segment-bytes=64MiB")}, func(c *chain) error {
		sealFile, segmentFile := filepath.Join(c.service.Dir, "seal"), filepath.Join(c.service.Dir, "log", "00000000000000000001")
		var seal []byte
		_, err := c.run(row, "", 0, func(ctx context.Context, p *proc.Process) (err error) {
			if err := p.Ready(ctx); err != nil {
				return err
			}
			c.load.Open("")
			seal, err = os.ReadFile(sealFile)
			for _, payload := range []string{victim, "one after it"} {
				_, submitErr := c.load.Client().Submit(ctx, client.Spec{Kind: "scripted", Payload: []byte(payload)})
				err = errors.Join(err, submitErr)
			}
			return err
		})
		if err != nil {
			return err
		}
		// On a slow machine a newer seal may have been written. The older one is as true.
		segment, err := os.ReadFile(segmentFile)
		if err = errors.Join(err, os.WriteFile(sealFile, seal, 0o600)); err != nil {
			return err
		}
		flipped := bytes.Replace(segment, []byte(victim), []byte("T"+victim[1:]), 1)
		if err := os.WriteFile(segmentFile, flipped, 0o600); err != nil {
			return err
		}
		end, err := c.run("", "", 0, func(ctx context.Context, p *proc.Process) error {
			_ = p.Ready(ctx) // the exit code tells
			return nil
		})
		if err != nil {
			return err
		}
		if end.code != exitDamaged {
			c.tally.count(row, failed)
			return errors.Join(c.audit(false), c.misbehaved("it started on a damaged log"))
		}
		c.tally.count(row, reachedAsPlanned)
		return errors.Join(os.WriteFile(segmentFile, segment, 0o600), c.audit(false))
	})
}
