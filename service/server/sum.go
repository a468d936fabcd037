package server

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/sequencer"
)

// SumOutput fills in a report's sums from the stored output, for a worker that keeps none itself.
func (s *Server) SumOutput(actor projection.Actor, instance string, report *protocol.Report) error {
	for i, sum := range []*protocol.StreamSum{&report.Stdout, &report.Stderr} {
		stream := uint8(protocol.Stdout) + uint8(i)
		if size, err := s.options.Store.Outputs().Size(report.ID, report.Attempt, stream); err != nil {
			return err
		} else if size == 0 {
			continue
		}
		holder := &protocol.WriteOutput{Instance: instance, ID: report.ID, Attempt: report.Attempt}
		err := s.options.Sequencer.BeginOutput(&sequencer.Peer{Actor: actor, Brief: true}, holder)
		if err == nil {
			*sum, err = s.sumStream(report, stream)
		}
		if err != nil && query.Named(err).Code == protocol.Unavailable {
			return err
		}
		// Otherwise the report is a repeat, or not this worker's to make, and its own answer says which.
	}
	return nil
}

func (s *Server) sumStream(report *protocol.Report, stream uint8) (sum protocol.StreamSum, err error) {
	s.summing <- struct{}{}
	defer func() { <-s.summing }()
	path, err := s.options.Store.Outputs().Path(report.ID, report.Attempt, stream)
	if err != nil {
		return sum, err
	}
	file, err := disk.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return sum, nil
	} else if err != nil {
		return sum, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if sum.Size, err = io.Copy(crc, file); err != nil {
		return sum, err
	}
	// A write that was never acknowledged may have left bytes that are not on disk yet.
	if err = disk.SyncData(file); err != nil {
		s.options.Sequencer.Fail(err)
	}
	sum.CRC = crc.Sum32()
	return sum, err
}
