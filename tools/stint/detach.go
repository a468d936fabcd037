package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/runner"
)

const (
	// detachedFlag tells serve that it is the background process, and has startFD to say how its start went.
	detachedFlag = "detached"
	startFD      = 3

	serviceLogName      = "service.log"
	serviceLogMegabytes = 8
	serviceLogBackups   = 2
)

// startNews is all that a detached service tells the process that started it.
type startNews struct {
	Pid    int             `json:"pid"`
	Dir    string          `json:"dir"`
	Socket string          `json:"socket"`
	Log    string          `json:"log"`
	Err    *protocol.Error `json:"error,omitempty"`
}

// startDetached runs a serve command line in a session of its own, and returns once it answers or has failed.
func startDetached(ctx context.Context, args ...string) (news startNews, err error) {
	binary, err := os.Executable()
	if err != nil {
		return news, err
	}
	if err := runner.WithholdDescriptors(); err != nil {
		return news, err
	}
	hear, tell, err := os.Pipe()
	if err != nil {
		return news, err
	}
	defer hear.Close()
	cmd := exec.Command(binary, append(args, "--"+detachedFlag)...)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{tell}, &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = tell.Close()
	if err != nil {
		return news, fmt.Errorf("start the service: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }() // or a long `run` would keep a stopped service as a zombie
	defer context.AfterFunc(ctx, func() { _ = hear.Close() })()
	said, err := io.ReadAll(hear)
	switch {
	case err != nil:
		return news, fmt.Errorf("start the service: %w", err)
	case json.Unmarshal(said, &news) != nil:
		return news, fmt.Errorf("the service ended as it started: %w\n%s", <-ended, said)
	case news.Err != nil:
		return news, news.Err
	}
	return news, nil
}

// starter is a detached service's side: the pipe to whoever started it, and its log. The log is
// held back until the service is up, since until then the directory may be another's, or damaged.
type starter struct {
	pipe *os.File

	mu    sync.Mutex
	early bytes.Buffer
	log   *lumberjack.Logger
}

func newStarter() *starter {
	syscall.CloseOnExec(startFD)
	s := &starter{pipe: os.NewFile(startFD, "starter")}
	_ = debug.SetCrashOutput(s.pipe, debug.CrashOptions{}) // a panic during recovery is news too
	return s
}

func (s *starter) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil {
		return s.early.Write(line)
	}
	_, _ = s.log.Write(line) // there is nowhere to say that the log fails
	return len(line), nil
}

func (s *starter) openLog(dir string) (path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = &lumberjack.Logger{Filename: filepath.Join(dir, serviceLogName), MaxSize: serviceLogMegabytes, MaxBackups: serviceLogBackups}
	_, _ = s.early.WriteTo(s.log)
	return s.log.Filename
}

func (s *starter) ready(config *service.Config) {
	path := s.openLog(config.Dir)
	_ = os.Chdir("/") // so that the starter's file system can be unmounted
	s.tell(startNews{Pid: os.Getpid(), Dir: config.Dir, Socket: config.Socket, Log: path})
}

// ended passes an error to the starter, or to the log if the starter has gone.
func (s *starter) ended(err error) {
	switch {
	case err == nil:
	case s.log == nil:
		s.tell(startNews{Err: named(err)})
	default:
		logger := newLogger(s)
		logger.Error().Err(err).Msg("the service ends")
	}
}

func (s *starter) tell(news startNews) {
	_ = json.NewEncoder(s.pipe).Encode(news) // the starter may have been interrupted
	_ = s.pipe.Close()
}
