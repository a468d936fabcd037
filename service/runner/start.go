package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
)

// The exit codes of a command that did not start, as a shell gives them.
const (
	codeCannotRun = 126
	codeNotFound  = 127
)

// defaultPath is searched for a job that has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

func failedStart(code int, format string, args ...any) *ending {
	return &ending{Code: code, Failure: fmt.Sprintf(format, args...)}
}

// start starts the job's first process, or says why it cannot.
func (t *tree) start(l *launch) *ending {
	program, failure := findProgram(&l.Command)
	if failure != nil {
		return failure
	}
	stdin := t.slot.null
	if len(l.Stdin) > 0 {
		file, err := memoryFile(l.Stdin)
		if err != nil {
			return failedStart(codeCannotRun, "cannot prepare stdin: %v", err)
		}
		defer file.Close()
		stdin = int(file.Fd())
	}
	unix.Umask(int(l.Umask))
	attributes := &syscall.ProcAttr{
		Dir: l.Dir, Env: l.Env,
		Files: []uintptr{uintptr(stdin), uintptr(t.pipes[0][1]), uintptr(t.pipes[1][1])},
		// In a group of its own, a script's "kill 0" does not reach the slot.
		Sys: &syscall.SysProcAttr{Setpgid: true, PidFD: &t.pidfd},
	}
	err := l.Cgroup.spawn(attributes.Sys, func() (err error) {
		t.pid, err = syscall.ForkExec(program, l.Argv, attributes)
		return err
	})
	if err != nil {
		return explainStart(&l.Command, program, err)
	}
	return nil
}

// memoryFile returns data as an open file, which unlike a pipe needs nobody to feed it.
func memoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "stdin")
	if _, err := file.WriteAt(data, 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// findProgram looks Argv[0] up as a shell would, with the job's own PATH and directory.
// The answer may be relative to that directory.
func findProgram(c *protocol.Command) (string, *ending) {
	name := c.Argv[0]
	if strings.Contains(name, "/") {
		if err := executable(c.Dir, name); err != nil {
			return "", explainStart(c, name, err)
		}
		return name, nil
	}
	path := defaultPath
	for _, pair := range c.Env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
			break
		}
	}
	denied := ""
	for dir := range strings.SplitSeq(path, ":") {
		candidate := cmp.Or(dir, ".") + "/" + name
		err := executable(c.Dir, candidate)
		if err == nil {
			return candidate, nil
		}
		if denied == "" && errors.Is(err, errNotExecutable) {
			denied = candidate
		}
	}
	if denied != "" {
		return "", explainStart(c, denied, errNotExecutable)
	}
	if failure := checkDirectory(c.Dir); failure != nil {
		return "", failure
	}
	hint := ""
	if strings.ContainsAny(name, " |;&<>$") {
		hint = "; a whole command line needs --shell"
	}
	return "", failedStart(codeNotFound, "cannot start %.200q: command not found in PATH%s", name, hint)
}

var errNotExecutable = errors.New("permission denied: the file is not executable")

func executable(dir, program string) error {
	if !filepath.IsAbs(program) {
		program = dir + "/" + program // not Join, which would resolve ".." before symbolic links
	}
	var stat unix.Stat_t
	switch err := unix.Stat(program, &stat); {
	case err != nil:
		return err
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case unix.Access(program, unix.X_OK) != nil:
		return errNotExecutable
	}
	return nil
}

// explainStart finds what is at fault, since chdir and exec fail with the same numbers.
func explainStart(c *protocol.Command, program string, err error) *ending {
	if failure := checkDirectory(c.Dir); failure != nil {
		return failure
	}
	switch {
	case errors.Is(err, unix.ENOENT) && executable(c.Dir, program) == nil:
		return failedStart(codeCannotRun, "cannot start %q: its interpreter is missing; check its #! line, also for a Windows line end", program)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return failedStart(codeNotFound, "cannot start %q: %v", program, err)
	case errors.Is(err, unix.ENOEXEC):
		return failedStart(codeCannotRun, "cannot start %q: it is neither a program for this machine nor a script that begins with #!", program)
	}
	return failedStart(codeCannotRun, "cannot start %.200q: %v", program, err)
}

func checkDirectory(dir string) *ending {
	if err := unix.Access(dir+"/.", unix.X_OK); err != nil {
		return failedStart(codeCannotRun, "cannot enter the job's directory %q: %v", dir, err)
	}
	return nil
}
