package main

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rivo/uniseg"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

const terminalColumns = 60

// onTerminal starts stint on a terminal of its own, and returns the user's end of it.
func onTerminal(t *testing.T, s *stintbin.Service, args ...string) *os.File {
	t.Helper()
	cmd := s.Command(args...)
	cmd.Env = append(cmd.Env, "NO_COLOR=1")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: terminalColumns, Rows: 24})
	mustDo(t, err)
	t.Cleanup(func() {
		_ = terminal.Close()
		_ = cmd.Wait()
	})
	return terminal
}

// readUntil reads a terminal until it has shown the text.
func readUntil(t *testing.T, terminal io.Reader, text string) {
	t.Helper()
	for screen, shown := bufio.NewReader(terminal), ""; !strings.Contains(shown, text); {
		r, _, err := screen.ReadRune()
		if shown += string(r); err != nil {
			t.Fatalf("no %q in %q", text, shown)
		}
	}
}

func TestATableFitsItsTerminalAndIsWholeInAPipe(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	long := strings.Repeat("日本語", 20)
	s.OK("submit", "--delay", "1h", "--", "echo", long)
	mustContain(t, s.OK("list"), long)
	screen, _ := io.ReadAll(onTerminal(t, s, "list")) // a terminal ends with an error
	mustContain(t, string(screen), "echo 日本語", "…", "└ ")
	for line := range strings.Lines(string(screen)) {
		if width := uniseg.StringWidth(line); width > terminalColumns {
			t.Errorf("%q is %d columns wide", line, width)
		}
	}
}

func TestWaitAndShowDisplayProgress(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	s.OK("submit", "--shell", "--", "stint progress 3/4 half; "+gated)
	readUntil(t, onTerminal(t, s, "wait", "1"), "75%")
	mustContain(t, s.OK("show", "1"), "75%  half")
}

func TestClosingTheTerminalStopsNothing(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	terminal := onTerminal(t, s, "run", "--shell", "--", gated)
	readUntil(t, terminal, "before")
	pid := statusOf(t, s).Pid
	mustDo(t, terminal.Close())
	openGate(t, s)
	s.Await("1", protocol.Succeeded)
	mustEqual(t, "the service", statusOf(t, s).Pid, pid)
}
