package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// The names of what is measured.
const (
	stint       = "Stint"
	redisName   = "Redis"
	beanstalkd  = "beanstalkd"
	natsName    = "NATS"
	riverName   = "River"
	xargs       = "xargs"
	taskSpooler = "task-spooler"
	pueue       = "Pueue"
	bareLoop    = "append and fsync"
	writeRate   = "Stint, writing it"
)

// system is a program to measure.
type system struct {
	name string
	// version finds or builds the program, and returns its version.
	version func(ctx context.Context, b *bench) (string, error)
	install string
}

func (s system) String() string { return strings.ToLower(s.name) }

var systems = []system{
	{stint, stintVersion, "build ./tools/stint"},
	{redisName, asking("redis-server", "--version"), "install conda-forge's redis-server 8.8 (`micromamba create -p DIR -c conda-forge redis-server=8.8`) and put DIR/bin on PATH"},
	{beanstalkd, asking("beanstalkd", "-v"), "`apt install beanstalkd`"},
	{natsName, buildNATS, "`go mod download` in tools/bench"},
	{riverName, riverVersion, "`apt install postgresql`"},
	{xargs, asking("xargs", "--version"), "`apt install findutils`"},
	{taskSpooler, asking("tsp", "-V"), "`apt install task-spooler`"},
	{pueue, asking("pueued", "--version"), "install conda-forge's pueue (`micromamba create -p DIR -c conda-forge pueue`) and put DIR/bin on PATH"},
}

// asking returns a system's version function that runs a program.
func asking(program string, args ...string) func(context.Context, *bench) (string, error) {
	return func(ctx context.Context, b *bench) (string, error) {
		if _, err := exec.LookPath(program); err != nil {
			return "", err
		}
		out, err := output(command(ctx, b.root, program, args...))
		return regexp.MustCompile(`\d+\.\d+[\w.+-]*`).FindString(out), err
	}
}

// available returns those of the wanted systems that are installed, and notes the others.
func (b *bench) available(ctx context.Context, wanted func(name string) bool) map[string]bool {
	found := map[string]bool{bareLoop: true}
	var versions []string
	for _, s := range systems {
		if !chosen(b.systems, s.name) || !wanted(s.name) {
			continue
		}
		version, err := s.version(ctx, b)
		if err != nil {
			note := fmt.Sprintf("%s is missing, and was not measured (%v). To get it: %s.", s.name, err, s.install)
			fmt.Fprintln(os.Stderr, note)
			b.notes = append(b.notes, note)
			if s.name == stint {
				b.failures++
			}
			continue
		}
		found[s.name], versions = true, append(versions, s.name+" "+version)
	}
	b.notes = append(b.notes, "Versions: "+strings.Join(versions, "; ")+".")
	return found
}

// queue is a running job server.
type queue interface {
	// connect opens a connection of its own, which the caller closes.
	connect(ctx context.Context) (connection, error)
	tally(ctx context.Context) (tally, error)
	cpuUser
	explain(error) error
	stop()
}

// connection is used by one goroutine. Each call returns once the server has acknowledged all of it.
type connection interface {
	submit(ctx context.Context, jobs []job) error
	// exchange finishes the jobs of the last exchange and claims up to limit more, without
	// waiting for any. It passes their payloads to receive, and returns how many there were.
	exchange(ctx context.Context, limit int, receive func(payload []byte) error) (int, error)
	close()
}

// startQueue starts the named server on an empty directory.
func (b *bench) startQueue(ctx context.Context, name, dir string) (queue, error) {
	switch name {
	case stint:
		return b.startStint(ctx, dir)
	case redisName:
		return startRedis(ctx, dir, "--auto-aof-rewrite-percentage", "0")
	case beanstalkd:
		return startBeanstalkd(ctx, dir, "-f0")
	case natsName:
		return startNATS(ctx, filepath.Join(b.root, natsProgram), dir)
	case riverName:
		return startRiver(ctx, dir)
	}
	return startBareLoop(dir)
}
