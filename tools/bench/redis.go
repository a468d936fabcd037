package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gomodule/redigo/redis"
)

const redisStream, redisGroup = "jobs", "workers"

// redisServer keeps jobs in a stream with one consumer group.
type redisServer struct {
	*process
	dir         string
	args        []string
	connections int
}

func startRedis(ctx context.Context, dir string, args ...string) (*redisServer, error) {
	s := &redisServer{dir: dir}
	s.args = slices.Concat([]string{"--port", "0", "--unixsocket", s.socket(), "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always"}, args)
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *redisServer) socket() string { return filepath.Join(s.dir, "redis.sock") }
func (s *redisServer) stop()          { s.kill() }

func (s *redisServer) start(ctx context.Context) error {
	p, err := launch(ctx, command(ctx, s.dir, "redis-server", s.args...), func() error {
		_, err := s.do("XLEN", redisStream) // refused while Redis loads its log
		return err
	})
	if err == nil {
		s.process = p
	}
	return err
}

// prepare has Redis confirm that it syncs before it answers, and makes the stream.
func (s *redisServer) prepare() error {
	for name, want := range map[string]string{"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"} {
		got, err := redis.StringMap(s.do("CONFIG", "GET", name))
		if err != nil || got[name] != want {
			return errors.Join(err, fmt.Errorf("%s is %q, not %q", name, got[name], want))
		}
	}
	if known, err := redis.Values(s.do("COMMAND", "INFO", "XCFGSET")); err != nil || known[0] == nil {
		return errors.Join(err, errors.New("this Redis has no XADD IDMP; install 8.8 from conda-forge (redis-server)"))
	}
	_, err := s.do("XGROUP", "CREATE", redisStream, redisGroup, "0", "MKSTREAM")
	return err
}

func (s *redisServer) do(name string, args ...any) (any, error) {
	c, err := redis.Dial("unix", s.socket())
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Do(name, args...)
}

func (s *redisServer) tally(context.Context) (tally, error) {
	length, err := redis.Int(s.do("XLEN", redisStream))
	if err != nil {
		return tally{}, err
	}
	groups, err := redis.Values(s.do("XINFO", "GROUPS", redisStream))
	if err != nil || len(groups) != 1 {
		return tally{}, errors.Join(err, errors.New("the consumer group is gone"))
	}
	var group struct {
		Pending int `redis:"pending"`
		Read    int `redis:"entries-read"`
	}
	fields, _ := groups[0].([]any)
	err = redis.ScanStruct(fields, &group)
	return tally{waiting: length - group.Read, held: group.Pending, finished: group.Read - group.Pending}, err
}

func (s *redisServer) connect(context.Context) (connection, error) {
	c, err := redis.Dial("unix", s.socket())
	s.connections++
	return &redisConnection{conn: c, name: "c" + strconv.Itoa(s.connections), ack: []any{redisStream, redisGroup}}, err
}

type redisConnection struct {
	conn redis.Conn
	name string // as a producer and as a consumer
	ack  []any  // the arguments of the next XACK
}

func (c *redisConnection) submit(_ context.Context, jobs []job) error {
	args := []any{redisStream, "IDMP", c.name, nil, "*", "p", nil}
	for _, j := range jobs {
		args[3], args[6] = j.key, j.payload
		if err := c.conn.Send("XADD", args...); err != nil {
			return err
		}
	}
	if err := c.conn.Flush(); err != nil {
		return err
	}
	for range jobs {
		if _, err := c.conn.Receive(); err != nil {
			return err
		}
	}
	return nil
}

// exchange pipelines XACK with XREADGROUP: one round trip and one sync, as in Stint.
func (c *redisConnection) exchange(_ context.Context, limit int, receive func([]byte) error) (int, error) {
	if len(c.ack) > 2 {
		if err := c.conn.Send("XACK", c.ack...); err != nil {
			return 0, err
		}
		c.ack = c.ack[:2]
	}
	if limit == 0 {
		_, err := c.conn.Do("")
		return 0, err
	}
	// Do returns the last reply, and the first error of the whole pipeline.
	reply, err := c.conn.Do("XREADGROUP", "GROUP", redisGroup, c.name, "COUNT", limit, "STREAMS", redisStream, ">")
	if err != nil || reply == nil {
		return 0, err
	}
	entries := reply.([]any)[0].([]any)[1].([]any) // [[stream, [[id, [field, value]], ...]]]
	for _, entry := range entries {
		entry := entry.([]any)
		if err := receive(entry[1].([]any)[1].([]byte)); err != nil {
			return 0, err
		}
		c.ack = append(c.ack, entry[0])
	}
	return len(entries), nil
}

func (c *redisConnection) close() { _ = c.conn.Close() }
