package jobfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stint/stint/service/protocol"
)

const byteOrderMark = "\uFEFF"

// Line is one line of a batch: a job, or why it is none.
type Line struct {
	// Number counts from 1, blank lines included.
	Number int
	Spec   protocol.Spec
	// Err names the line.
	Err *protocol.Error
}

// Read yields each line that is not blank. A bad line does not stop the rest; a failure
// to read is the last line's error. Where the defaults have a key, the nth job without one
// of its own gets "KEY:n", so that the same file sent again adds nothing.
func Read(r io.Reader, defaults Job) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		lines := lineReader{in: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)}
		job := defaults
		for number, jobs := 1, 0; ; number++ {
			text, err := lines.next()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Line{Number: number, Err: atLine(number, invalid("cannot read on: %v", err))})
				return
			}
			// A mark begins each of the files that were joined to make this one.
			if text = bytes.TrimPrefix(text, []byte(byteOrderMark)); len(bytes.TrimSpace(text)) > 0 || len(text) > MaxLine {
				if jobs++; defaults.Policy.Key != "" {
					job.Policy.Key = defaults.Policy.Key + ":" + strconv.Itoa(jobs)
				}
				spec, refusal := Parse(text, job)
				if !yield(Line{number, spec, atLine(number, refusal)}) {
					return
				}
			}
			if err != nil {
				return
			}
		}
	}
}

func atLine(number int, refusal *protocol.Error) *protocol.Error {
	if refusal == nil {
		return nil
	}
	placed := *refusal
	placed.Message = fmt.Sprintf("line %d: %s", number, refusal.Message)
	return &placed
}

// lineReader splits at LF, CRLF or CR. Unlike a bufio.Scanner it goes on after a line
// that is too long, of which it keeps only enough to tell.
type lineReader struct {
	in      *bufio.Reader
	line    []byte
	afterCR bool
}

func (l *lineReader) next() ([]byte, error) {
	l.line = l.line[:0]
	for {
		if _, err := l.in.Peek(1); err != nil {
			return l.line, err
		}
		data, _ := l.in.Peek(l.in.Buffered())
		restOfCRLF := l.afterCR && data[0] == '\n'
		end := bytes.IndexAny(data, "\r\n")
		if l.afterCR = end >= 0 && data[end] == '\r'; end >= 0 {
			data = data[:end]
		}
		if len(l.line) <= MaxLine+len(byteOrderMark) {
			l.line = append(l.line, data...)
		}
		_, _ = l.in.Discard(max(len(data), end+1))
		if end >= 0 && !restOfCRLF {
			return l.line, nil
		}
	}
}
