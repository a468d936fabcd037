package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/stint/stint/service/human"
)

func newLogger(out io.Writer) zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	return zerolog.New(out).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

// safeLines passes on whole lines, made safe for a terminal.
type safeLines struct{ out io.Writer }

func (w safeLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.out, human.Safe(strings.TrimSuffix(string(line), "\n"))+"\n")
	return len(line), err
}

// lossyLog drops lines rather than wait, so that a pager or Ctrl-S cannot halt the service.
// zerolog's diode can miss a wake-up, and then holds a line back until the next.
type lossyLog struct {
	lines   chan []byte // nil is the last
	dropped atomic.Int64
	drained chan struct{}
}

func newLossyLog(out io.Writer) *lossyLog {
	l := &lossyLog{lines: make(chan []byte, 4096), drained: make(chan struct{})}
	go func() {
		defer close(l.drained)
		for line := <-l.lines; line != nil; line = <-l.lines {
			_, _ = out.Write(line) // there is nowhere to say that the log fails
			if n := l.dropped.Swap(0); n > 0 {
				fmt.Fprintf(out, `{"level":"warn","lines_omitted":%d,"message":"nobody was reading the log"}`+"\n", n)
			}
		}
	}()
	return l
}

func (l *lossyLog) Write(line []byte) (int, error) {
	select {
	case l.lines <- bytes.Clone(line):
	default:
		l.dropped.Add(1)
	}
	return len(line), nil
}

// drain gives the last lines a moment to get out.
func (l *lossyLog) drain() {
	go func() { l.lines <- nil }()
	select {
	case <-l.drained:
	case <-time.After(time.Second):
	}
}
