package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
	"github.com/stint/stint/tools/inspect"
)

// openArchive opens the data directory for reading.
func (a *app) openArchive() (*store.Archive, error) {
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	return store.OpenArchive(dir)
}

// archiveOrService is for questions that the service answers too, in less detail. It returns a client
// instead if the user named a socket, and cannot read the directory of the service behind it.
func (a *app) archiveOrService(ctx context.Context) (*store.Archive, *client.Client, error) {
	if a.remoteAddress() != "" { // its directory and pid mean nothing on this machine
		c, err := a.connect(ctx)
		return nil, c, err
	}
	if !a.remote() || a.namedDir() != "" {
		archive, err := a.openArchive()
		if !errors.Is(err, fs.ErrPermission) && (!errors.Is(err, eventlog.ErrNoLog) || !a.remote()) {
			return archive, nil, err
		}
		c, down := a.connect(ctx)
		if down != nil && !a.remote() {
			return nil, nil, err
		}
		return nil, c, down
	}
	c, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	if status, err := c.Status(ctx); err == nil && status.Dir != "" {
		if pid, held := eventlog.Holder(status.Dir); held && pid == status.Pid {
			archive, err := store.OpenArchive(status.Dir)
			return archive, nil, err
		}
	}
	return nil, c, nil
}

// reading makes a command's RunE from a function that reads the log. It gives the log's errors their exit codes.
func (a *app) reading(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd.Context(), args)
		a.meter.erase()
		switch {
		case errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, protocol.Damaged):
			a.json = false // standard output has what could be read, and nothing else
		case errors.Is(err, eventlog.ErrNoLog):
			return usagef("%v; name a data directory with --dir", err)
		case errors.Is(err, eventlog.ErrGone), errors.Is(err, eventlog.ErrNotYet):
			return protocol.Errorf(protocol.NotFound, "%v", err)
		}
		return err
	}
}

// noteBeginning says where history begins, if that is not at the first event.
func (a *app) noteBeginning(archive *store.Archive) {
	if sentence, trimmed := inspect.Beginning(archive); trimmed {
		a.notef("%s", sentence)
	}
}

// momentFlag is a flag that takes an event's number or a time.
type momentFlag struct {
	target *inspect.Moment
	text   string
}

func (f *momentFlag) String() string { return f.text }
func (f *momentFlag) Type() string   { return "SEQ|TIME" }

func (f *momentFlag) Set(text string) (err error) {
	f.text = text
	*f.target, err = inspect.ParseMoment(text, time.Now())
	return err
}

// addWindowFlags adds --since and --until, and refuses a window that ends before it begins.
func addWindowFlags(cmd *cobra.Command, w *inspect.Window) {
	cmd.Flags().Var(&momentFlag{target: &w.Since}, "since", "from this event or time on: 1200, 2h, yesterday, '2030-01-31 03:00'")
	cmd.Flags().Var(&momentFlag{target: &w.Until}, "until", "up to this event or time")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("since") && w.Since == (inspect.Moment{}) {
			w.Since.Time = time.Now()
		}
		if w.Until.Seq != 0 && w.Until.Seq < w.Since.Seq || !w.Until.Time.IsZero() && w.Until.Time.Before(w.Since.Time) {
			return usagef("--until is before --since")
		}
		return nil
	}
}

// preciseTime writes t to the millisecond, in a form that --at reads.
func preciseTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000") }

// A meter shows on a terminal how far long work has come.
type meter struct {
	next  time.Time
	shown bool
}

// progress returns a reporter that stays silent for quick work, and where there is no terminal.
func (a *app) progress() inspect.Progress {
	const patience, redraw = 300 * time.Millisecond, 100 * time.Millisecond
	width, m := terminalWidth(os.Stderr), &a.meter
	if width == 0 {
		return inspect.Quiet
	}
	m.next = time.Now().Add(patience)
	return func(step string, done, all uint64) {
		if time.Now().Before(m.next) {
			return
		}
		m.next, m.shown = time.Now().Add(redraw), true
		line := step + "  " + human.Number(int(done))
		if all > 0 {
			line = step + "  " + progressBar(float64(done)/float64(all))
		}
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K", cut(line, width-1))
	}
}

func (m *meter) erase() {
	if m.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	m.shown = false
}

// printHeading begins a part of a report.
func (a *app) printHeading(text string) { a.printf("\n%s\n", styled(bold, text)) }

func styled(s style, text string) string {
	if !colorful() {
		return text
	}
	return s.paint(text)
}

// printWrapped prints safe text after a margin, which is as wide as indent. On a terminal, it breaks lines between words.
func (a *app) printWrapped(margin string, indent int, s style, text string) {
	const narrowest, widest = 30, 110
	room, line := max(min(terminalWidth(os.Stdout), widest)-indent, narrowest), ""
	for word := range strings.SplitSeq(human.Safe(text), " ") {
		if line != "" && len(line)+len(word) >= room && terminalWidth(os.Stdout) > 0 {
			a.printf("%s%s\n", margin, styled(s, strings.TrimSuffix(line, " ")))
			margin, line = strings.Repeat(" ", indent), ""
		}
		line += word + " "
	}
	a.printf("%s%s\n", margin, styled(s, strings.TrimSuffix(line, " ")))
}
