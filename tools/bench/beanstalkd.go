package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// beanstalkServer speaks beanstalkd's text protocol directly, because its client libraries do not pipeline.
type beanstalkServer struct {
	*process
	dir, sync string
}

func startBeanstalkd(ctx context.Context, dir, sync string) (*beanstalkServer, error) {
	s := &beanstalkServer{dir: dir, sync: sync}
	err := s.start(ctx)
	s.sync = "-f0" // for a restart
	return s, err
}

func (s *beanstalkServer) socket() string { return filepath.Join(s.dir, "beanstalkd.sock") }
func (s *beanstalkServer) stop()          { s.kill() }

func (s *beanstalkServer) start(ctx context.Context) error {
	p, err := launch(ctx, command(ctx, s.dir, "beanstalkd", "-l", "unix:"+s.socket(), "-b", s.dir, s.sync), func() error {
		_, err := s.tally(ctx)
		return err
	})
	if err == nil {
		s.process = p
	}
	return err
}

func (s *beanstalkServer) tally(context.Context) (tally, error) {
	c, err := s.dial()
	if err != nil {
		return tally{}, err
	}
	defer c.close()
	fmt.Fprint(c, "stats\r\n")
	size, err := c.reply("OK")
	if err != nil {
		return tally{}, err
	}
	text, err := c.body(size)
	stats := map[string]int{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		stats[name], _ = strconv.Atoi(value) // those that we need are numbers
	}
	return tally{waiting: stats["current-jobs-ready"], held: stats["current-jobs-reserved"], finished: stats["cmd-delete"]}, err
}

func (s *beanstalkServer) connect(context.Context) (connection, error) { return s.dial() }

func (s *beanstalkServer) dial() (*beanstalkConnection, error) {
	conn, err := net.Dial("unix", s.socket())
	if err != nil {
		return nil, err
	}
	return &beanstalkConnection{conn: conn, Writer: bufio.NewWriterSize(conn, 64<<10), in: bufio.NewReaderSize(conn, 64<<10)}, nil
}

// beanstalkConnection leaves a write's error to the flush in reply, where bufio repeats it.
type beanstalkConnection struct {
	conn net.Conn
	*bufio.Writer
	in     *bufio.Reader
	held   []string
	buffer []byte
}

// reply sends what is written, reads a line that begins with one of the words, and returns the rest of it.
func (c *beanstalkConnection) reply(words ...string) (string, error) {
	if err := c.Flush(); err != nil {
		return "", err
	}
	line, err := c.in.ReadString('\n')
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	if err == nil && !slices.Contains(words, word) {
		err = fmt.Errorf("beanstalkd answered %q", line)
	}
	return rest, err
}

func (c *beanstalkConnection) body(size string) ([]byte, error) {
	n, err := strconv.Atoi(size)
	if err != nil {
		return nil, err
	}
	c.buffer = slices.Grow(c.buffer[:0], n+2)
	_, err = io.ReadFull(c.in, c.buffer[:n+2])
	return c.buffer[:n], err
}

func (c *beanstalkConnection) submit(_ context.Context, jobs []job) error {
	for _, j := range jobs {
		fmt.Fprintf(c, "put 0 0 600 %d\r\n%s\r\n", len(j.payload), j.payload)
	}
	for range jobs {
		if _, err := c.reply("INSERTED"); err != nil {
			return err
		}
	}
	return nil
}

func (c *beanstalkConnection) exchange(_ context.Context, limit int, receive func([]byte) error) (int, error) {
	for _, id := range c.held {
		fmt.Fprintf(c, "delete %s\r\n", id)
	}
	fmt.Fprint(c, strings.Repeat("reserve-with-timeout 0\r\n", limit))
	for range c.held {
		if _, err := c.reply("DELETED"); err != nil {
			return 0, err
		}
	}
	c.held = c.held[:0]
	for range limit {
		reserved, err := c.reply("RESERVED", "TIMED_OUT")
		if err != nil {
			return 0, err
		}
		id, size, ok := strings.Cut(reserved, " ")
		if !ok {
			continue
		}
		payload, err := c.body(size)
		if err == nil {
			err = receive(payload)
		}
		if err != nil {
			return 0, err
		}
		c.held = append(c.held, id)
	}
	return len(c.held), nil
}

func (c *beanstalkConnection) close() { _ = c.conn.Close() }
