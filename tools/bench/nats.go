package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	natsProgram              = "nats-server"
	natsStream, natsConsumer = "jobs", "workers"
	natsConfig               = "listen: \"127.0.0.1:-1\"\nports_file_dir: \".\"\njetstream {\n  store_dir: \".\"\n  sync_interval: always\n}\n"
)

func buildNATS(ctx context.Context, b *bench) (string, error) {
	program := filepath.Join(b.root, natsProgram)
	if err := goBuild(ctx, ".", "github.com/nats-io/nats-server/v2", program); err != nil {
		return "", err
	}
	return asking(program, "--version")(ctx, b)
}

// natsServer keeps jobs in a JetStream work queue with one pull consumer.
type natsServer struct {
	*process
	url string
}

func startNATS(ctx context.Context, program, dir string) (s *natsServer, err error) {
	if err := os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(natsConfig), 0o600); err != nil {
		return nil, err
	}
	s = new(natsServer)
	cmd := command(ctx, dir, program, "-c", "nats.conf")
	s.process, err = launch(ctx, cmd, func() error {
		var ports struct{ NATS []string } // the server chose its port, and says which
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%s_%d.ports", natsProgram, cmd.Process.Pid)))
		if err = errors.Join(err, json.Unmarshal(text, &ports)); err == nil {
			s.url = ports.NATS[0]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		s.stop()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *natsServer) stop() { s.kill() }

func (s *natsServer) dial() (jetstream.JetStream, error) {
	conn, err := nats.Connect(s.url, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

func (s *natsServer) prepare(ctx context.Context) error {
	js, err := s.dial()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: natsStream, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, AllowAtomicPublish: true,
	})
	if err != nil {
		return err
	}
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: natsConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: 10 * time.Minute, MaxAckPending: -1,
	})
	return err
}

func (s *natsServer) tally(ctx context.Context) (tally, error) {
	js, err := s.dial()
	if err != nil {
		return tally{}, err
	}
	defer js.Conn().Close()
	consumer, err := js.Consumer(ctx, natsStream, natsConsumer)
	if err != nil {
		return tally{}, err
	}
	stream, err := js.Stream(ctx, natsStream)
	if err != nil {
		return tally{}, err
	}
	state, held := stream.CachedInfo().State, consumer.CachedInfo().NumAckPending
	return tally{waiting: int(state.Msgs) - held, held: held, finished: int(state.LastSeq - state.Msgs)}, nil
}

func (s *natsServer) connect(ctx context.Context) (connection, error) {
	js, err := s.dial()
	if err != nil {
		return nil, err
	}
	c := &natsConnection{js: js}
	if c.consumer, err = js.Consumer(ctx, natsStream, natsConsumer); err == nil {
		c.acks, err = js.Conn().SubscribeSync(nats.NewInbox())
	}
	if err != nil {
		c.close()
	}
	return c, err
}

type natsConnection struct {
	js       jetstream.JetStream
	consumer jetstream.Consumer
	acks     *nats.Subscription
	held     []string // the subjects that acknowledge them
}

// submit sends several jobs as an atomic batch, which NATS syncs once rather than once a job.
func (c *natsConnection) submit(ctx context.Context, jobs []job) error {
	var message *nats.Msg
	for i, j := range jobs {
		message = &nats.Msg{Subject: natsStream, Data: j.payload, Header: nats.Header{jetstream.MsgIDHeader: {j.key}}}
		if len(jobs) > 1 {
			message.Header.Set("Nats-Batch-Id", jobs[0].key)
			message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		if i < len(jobs)-1 {
			if err := c.js.Conn().PublishMsg(message); err != nil {
				return err
			}
		} else if i > 0 {
			message.Header.Set("Nats-Batch-Commit", "1")
		}
	}
	_, err := c.js.PublishMsg(ctx, message)
	return err
}

// exchange pipelines the acknowledgements with the fetch, and waits for the server to confirm each.
func (c *natsConnection) exchange(ctx context.Context, limit int, receive func([]byte) error) (int, error) {
	for _, subject := range c.held {
		if err := c.js.Conn().PublishRequest(subject, c.acks.Subject, []byte("+ACK")); err != nil {
			return 0, err
		}
	}
	unconfirmed := len(c.held)
	c.held = c.held[:0]
	if limit > 0 {
		batch, err := c.consumer.FetchNoWait(limit)
		if err != nil {
			return 0, err
		}
		for message := range batch.Messages() {
			err = errors.Join(err, receive(message.Data()))
			c.held = append(c.held, message.Reply())
		}
		if err = errors.Join(err, batch.Error()); err != nil {
			return 0, err
		}
	}
	for range unconfirmed {
		if _, err := c.acks.NextMsgWithContext(ctx); err != nil {
			return 0, err
		}
	}
	return len(c.held), nil
}

func (c *natsConnection) close() { c.js.Conn().Close() }
