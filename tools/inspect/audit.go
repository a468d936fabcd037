package inspect

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/store"
)

// An outputAudit compares output files with the sizes and checksums in attempts' reports.
type outputAudit struct {
	outputs *store.Outputs
	// suspect has what does not match, by job. It is damage only if the job is never forgotten.
	suspect map[uint64][]Flaw
	sound   int
	buf     []byte
}

func newOutputAudit(outputs *store.Outputs) *outputAudit {
	return &outputAudit{outputs: outputs, suspect: map[uint64][]Flaw{}, buf: make([]byte, 256<<10)}
}

func (a *outputAudit) hear(event projection.Event) error {
	switch e := event.Body.(type) {
	case *projection.Forgotten:
		delete(a.suspect, e.ID)
	case *projection.Ended:
		return errors.Join(a.check(e, store.Stdout, e.Stdout), a.check(e, store.Stderr, e.Stderr))
	}
	return nil
}

// check ignores bytes past the reported size: those were in flight, and no checksum covers them.
func (a *outputAudit) check(report *projection.Ended, stream uint8, want projection.OutputSum) error {
	if want.Size == 0 {
		return nil
	}
	path, _ := a.outputs.Path(report.ID, report.Attempt, stream) // the stream is one of the two
	crc, size := crc32.New(crc32.MakeTable(crc32.Castagnoli)), int64(0)
	f, err := disk.Open(path, os.O_RDONLY)
	if err == nil {
		size, err = io.CopyBuffer(crc, io.LimitReader(f, want.Size), a.buf)
		err = errors.Join(err, f.Close())
	}
	flaw := Flaw{File: path, Job: report.ID}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		flaw.Cause = "is missing"
	case err != nil:
		return err
	case size < want.Size:
		flaw.Offset, flaw.Cause = size, fmt.Sprintf("is cut short of its %d bytes", want.Size)
	case crc.Sum32() != want.CRC:
		flaw.Cause = "does not match its checksum"
	default:
		a.sound++
		return nil
	}
	flaw.Cause = fmt.Sprintf("the output of job %d, attempt %d, %s", report.ID, report.Attempt, flaw.Cause)
	a.suspect[report.ID] = append(a.suspect[report.ID], flaw)
	return nil
}

// flaws returns those of the jobs that state retains, or all if it is nil, unless a repair has owned up to them.
func (a *outputAudit) flaws(state *projection.State) (flaws []Flaw) {
	for _, id := range slices.Sorted(maps.Keys(a.suspect)) {
		if state != nil {
			if job, kept := state.Job(id); !kept || job.Flags.Has(projection.FlagOutputLost) {
				continue
			}
		}
		flaws = append(flaws, a.suspect[id]...)
	}
	return flaws
}
