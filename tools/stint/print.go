package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// printJSON writes one object on one line. Characters that a terminal would act on are escaped.
func (a *app) printJSON(object any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return err
	}
	rest := bytes.TrimSuffix(line.Bytes(), []byte("\n"))
	for {
		at := bytes.IndexFunc(rest, human.IsControl)
		if at < 0 {
			break
		}
		r := bytes.Runes(rest[at:min(at+4, len(rest))])[0]
		a.printf(`%s\u%04x`, rest[:at], r)
		rest = rest[at+len(string(r)):]
	}
	_, _ = a.out.Write(rest)
	return a.out.WriteByte('\n')
}

// printEach writes one object a line.
func printEach[T any](a *app, objects []T) error {
	for i := range objects {
		if err := a.printJSON(&objects[i]); err != nil {
			return err
		}
	}
	return nil
}

// printf writes data. A failure to write shows when a.out is flushed.
func (a *app) printf(format string, args ...any) { _, _ = fmt.Fprintf(a.out, format, args...) }

// notef writes a one-line message to stderr, made safe for a terminal.
func (a *app) notef(format string, args ...any) {
	_ = a.out.Flush()
	say(fmt.Sprintf(format, args...))
}

// say is notef for any goroutine: it leaves standard output alone.
func say(message string) { fmt.Fprintln(os.Stderr, "stint:", human.Safe(message)) }

// terminalWidth returns the columns of the terminal at f, or 0 if it is none.
func terminalWidth(f *os.File) int {
	width, _, err := term.GetSize(int(f.Fd()))
	switch {
	case err != nil:
		return 0
	case width == 0:
		return 80
	}
	return width
}

// style is a terminal's code for a way to show text.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "1;33"
	cyan   style = "36"
)

// colorful reports whether standard output takes styles.
func colorful() bool {
	return terminalWidth(os.Stdout) > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func (s style) paint(text string) string {
	if s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func stateStyle(state protocol.State) style {
	switch state {
	case protocol.Running:
		return cyan
	case protocol.Succeeded:
		return green
	case protocol.Failed, protocol.Expired:
		return red
	case protocol.Unknown:
		return yellow
	case protocol.Canceled:
		return dim
	default:
		return plain
	}
}
