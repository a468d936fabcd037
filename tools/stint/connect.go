package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/offline"
	"github.com/stint/stint/service/protocol"
)

// startPatience bounds the wait for a service that holds the directory and does not answer yet.
const startPatience = time.Minute

// connectOrStart starts the user's own service if there is none, unless a socket was named.
func (a *app) connectOrStart(ctx context.Context) (*client.Client, error) {
	return a.connectPatiently(ctx, func(at *location) error {
		started, err := startDetached(ctx, "serve", "--dir", at.dir, "--socket", at.socket)
		if err == nil {
			a.notef("started the service (pid %d) in %s; 'stint stop' stops it", started.Pid, at.dir)
		}
		return err
	})
}

// connectPatiently waits for a service that is starting. If none is, it calls start, if there is one.
// Of several starts at once, the directory's lock lets one through, and the others wait for that.
func (a *app) connectPatiently(ctx context.Context, start func(*location) error) (*client.Client, error) {
	began, told := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		c, err := a.connect(ctx)
		if !errors.Is(err, protocol.Unavailable) || a.remote() {
			return c, err
		}
		holder, held := eventlog.Holder(a.located.dir)
		switch waited := time.Since(began); {
		case waited > startPatience || ctx.Err() != nil:
			return nil, fmt.Errorf("%w%s", err, textIf(held, fmt.Sprintf("; pid %d holds the directory, perhaps with another --socket", holder)))
		case held && waited > 2*time.Second && !told:
			a.notef("waiting for pid %d, which holds %s, to answer on %s", holder, a.located.dir, a.located.socket)
			told = true
		case held:
		case start == nil:
			return nil, err
		default:
			err := start(a.located)
			if err == nil {
				continue
			}
			if !errors.Is(err, locked) {
				return nil, err
			}
		}
		time.Sleep(pause)
	}
}

// remote reports whether the user named a service, so that their own directory has nothing to do with it.
func (a *app) remote() bool { return a.namedSocket() != "" || a.remoteAddress() != "" }

// connectOrRead is for queries: with the service down, it reads the directory, and says so.
func (a *app) connectOrRead(ctx context.Context) (*client.Client, error) {
	c, down := a.connect(ctx)
	if !errors.Is(down, protocol.Unavailable) || a.remote() && a.namedDir() == "" || a.remoteAddress() != "" {
		return c, down
	}
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	c, err = offline.Dial(dir)
	if errors.Is(err, eventlog.ErrNoLog) || errors.Is(err, fs.ErrPermission) && a.remote() {
		return nil, down
	}
	if err == nil {
		a.offline = true
		a.notef("the service is not running, so this is read from the directory %s", dir)
	}
	return c, err
}
