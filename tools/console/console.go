// Package console serves Stint's web console: a page from the binary, and the JSON that it reads.
//
// It is an ordinary client of the service, with its caller's identity. Where the data
// directory can be read, it also folds the log, to show the past and a stopped service.
package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/stint/stint/service/client"
)

// Options says what to show, and where.
type Options struct {
	// Service says how to reach the service.
	Service client.Options
	// Dir is the data directory to read until a service names its own. It may be empty.
	Dir string
	// Port is the port on 127.0.0.1. The default is any free one.
	Port int
}

// Console is a running console.
type Console struct {
	link   string
	source *source
	server *http.Server
	stop   context.CancelFunc
	ended  chan error
}

// Start listens on loopback. It needs neither a service nor a log: the page says what is missing.
func Start(options Options) (*Console, error) {
	listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", options.Port))
	if err != nil {
		return nil, err
	}
	alive, stop := context.WithCancel(context.Background())
	token := rand.Text()
	c := &Console{
		link: fmt.Sprintf("http://%s/%s/", listener.Addr(), token), source: newSource(alive, options),
		stop: stop, ended: make(chan error, 1),
	}
	c.server = &http.Server{
		Handler:           guard(token, routes(c.source)),
		BaseContext:       func(net.Listener) context.Context { return alive },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	// Asking once sets the log being read while the user is still opening the link.
	go func() { _, _ = c.source.moment(alive, "") }()
	go func() { c.ended <- c.server.Serve(listener) }()
	return c, nil
}

// Link is the page's address. Whoever has it acts as the console's user.
func (c *Console) Link() string { return c.link }

// Run serves until ctx ends, then drops every connection and stops reading. No job is changed by that.
func (c *Console) Run(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-c.ended:
	}
	c.stop()
	err = errors.Join(err, c.server.Close())
	c.source.close()
	return err
}
