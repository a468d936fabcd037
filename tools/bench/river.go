package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

// postgresProgram finds a server program, which Debian keeps off the PATH.
func postgresProgram(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}

func riverVersion(ctx context.Context, b *bench) (string, error) {
	postgres, err := asking(postgresProgram("postgres"), "--version")(ctx, b)
	info, _ := debug.ReadBuildInfo()
	for _, module := range info.Deps {
		if module.Path == "github.com/riverqueue/river" {
			return module.Version + " on PostgreSQL " + postgres, err
		}
	}
	return "on PostgreSQL " + postgres, err
}

// riverServer is a new PostgreSQL cluster with River's tables.
type riverServer struct {
	*process
	dir   string
	admin *pgxpool.Pool
}

func startRiver(ctx context.Context, dir string) (*riverServer, error) {
	owner, err := postgresOwner(dir)
	if err != nil {
		return nil, err
	}
	postgres := func(program string, args ...string) *exec.Cmd {
		cmd := command(ctx, dir, postgresProgram(program), append(args, "-D", "data")...)
		cmd.SysProcAttr.Credential = owner
		return cmd
	}
	if _, err := output(postgres("initdb", "--no-sync", "--auth=trust", "--username=bench", "--locale=C", "--encoding=UTF8")); err != nil {
		return nil, err
	}
	s := &riverServer{dir: dir}
	if s.admin, err = s.dial(ctx); err != nil {
		return nil, err
	}
	server := postgres("postgres", "-k", dir, "-p", "5432", "-c", "listen_addresses=", "-c", "shared_buffers=512MB", "-c", "max_wal_size=4GB",
		"-c", "enable_seqscan=off", "-c", "jit=off") // plans made while the table is empty would scan all of it ever after
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) } // a kill would leave its shared memory behind
	if s.process, err = launch(ctx, server, func() error { return s.admin.Ping(ctx) }); err != nil {
		s.admin.Close()
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// postgresOwner gives dir to nobody when we are root, as whom PostgreSQL refuses to run.
func postgresOwner(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // decimal on Linux
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

// prepare has PostgreSQL confirm that it syncs before it answers, and makes the tables.
func (s *riverServer) prepare(ctx context.Context) error {
	for _, name := range []string{"fsync", "synchronous_commit"} {
		var value string
		if err := s.admin.QueryRow(ctx, "SHOW "+name).Scan(&value); err != nil || value != "on" {
			return errors.Join(err, fmt.Errorf("%s is %q, not on", name, value))
		}
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(s.admin), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

func (s *riverServer) dial(ctx context.Context) (*pgxpool.Pool, error) {
	return pgxpool.New(ctx, fmt.Sprintf("host='%s' port=5432 user=bench dbname=postgres pool_max_conns=1", s.dir))
}

func (s *riverServer) stop() {
	s.admin.Close()
	s.end(syscall.SIGQUIT)
}

// tally also refreshes the planner's statistics, as autovacuum would in a longer run.
func (s *riverServer) tally(ctx context.Context) (t tally, err error) {
	if _, err := s.admin.Exec(ctx, "ANALYZE river_job"); err != nil {
		return t, err
	}
	err = s.admin.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state = 'available'), count(*) FILTER (WHERE state = 'running'),
		count(*) FILTER (WHERE state = 'completed') FROM river_job`).Scan(&t.waiting, &t.held, &t.finished)
	return t, err
}

func (s *riverServer) connect(ctx context.Context) (connection, error) {
	pool, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	driver := riverpgxv5.New(pool)
	c := &riverConnection{pool: pool, executor: driver.GetExecutor()}
	if c.client, err = river.NewClient(driver, &river.Config{}); err == nil {
		err = pool.Ping(ctx)
	}
	if err != nil {
		c.close()
	}
	return c, err
}

type riverArgs struct {
	Key     string `json:"key" river:"unique"`
	Payload []byte `json:"payload"`
}

func (riverArgs) Kind() string { return jobKind }

type riverConnection struct {
	pool     *pgxpool.Pool
	client   *river.Client[pgx.Tx]
	executor riverdriver.Executor
	held     []int64
}

func (c *riverConnection) submit(ctx context.Context, jobs []job) error {
	unique := &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
	batch := make([]river.InsertManyParams, len(jobs))
	for i, j := range jobs {
		batch[i] = river.InsertManyParams{Args: riverArgs{j.key, j.payload}, InsertOpts: unique}
	}
	_, err := c.client.InsertMany(ctx, batch)
	return err
}

// exchange runs the two queries of River's own worker. That worker would add its
// pauses between fetches, and completes jobs later, on a timer.
func (c *riverConnection) exchange(ctx context.Context, limit int, receive func([]byte) error) (int, error) {
	if n := len(c.held); n > 0 {
		if _, err := c.executor.JobSetStateIfRunningMany(ctx, &riverdriver.JobSetStateIfRunningManyParams{
			ID: c.held, State: slices.Repeat([]rivertype.JobState{rivertype.JobStateCompleted}, n),
			FinalizedAt: slices.Repeat([]*time.Time{new(time.Now())}, n), ScheduledAt: make([]*time.Time, n),
			Attempt: make([]*int, n), ErrData: make([][]byte, n), MetadataDoMerge: make([]bool, n), MetadataUpdates: make([][]byte, n),
		}); err != nil {
			return 0, err
		}
		c.held = c.held[:0]
	}
	if limit == 0 {
		return 0, nil
	}
	got, err := c.executor.JobGetAvailable(ctx, &riverdriver.JobGetAvailableParams{ClientID: "bench", MaxAttemptedBy: 100, MaxToLock: limit, Queue: river.QueueDefault})
	if err != nil {
		return 0, err
	}
	for _, row := range got.Jobs {
		var args riverArgs
		if err := errors.Join(json.Unmarshal(row.EncodedArgs, &args), receive(args.Payload)); err != nil {
			return 0, err
		}
		c.held = append(c.held, row.ID)
	}
	return len(c.held), nil
}

func (c *riverConnection) close() { c.pool.Close() }
