package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/stint/stint/service/protocol"
)

func overHTTP(t *wideTrial) error {
	status, err := t.server.admin.Status(t.ctx)
	if err != nil {
		return err
	}
	t.via = httpServer{t.server, status.HTTPSocket}
	if err := t.drive("submitting a job", t.size, filling); err != nil {
		return err
	}
	if err := t.live("a job's life"); err != nil {
		return err
	}
	return t.drainAll("draining a job", emptying)
}

// httpServer is Stint reached through its HTTP socket.
type httpServer struct {
	*stintServer
	socket string
}

func (s httpServer) connect(ctx context.Context) (connection, error) {
	c := &httpConnection{worker: "/v1/workers/" + rand.Text()}
	c.client.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.socket)
	}}
	_, err := post(ctx, c, c.worker+"/attach", json.RawMessage(`{"epoch": 1, "held": []}`))
	return c, err
}

type httpConnection struct {
	client  http.Client
	worker  string // the path of this instance
	reports []httpReport
}

type (
	httpJob struct {
		Key     string `json:"key"`
		Kind    string `json:"kind"`
		Payload []byte `json:"payload_base64"`
	}
	httpReport struct {
		ID      uint64           `json:"id"`
		Attempt uint32           `json:"attempt"`
		Outcome protocol.Outcome `json:"outcome"`
	}
	httpClaim struct {
		Epoch int      `json:"epoch"`
		Kinds []string `json:"kinds"`
		Max   int      `json:"max"`
	}
	httpWork struct {
		Reports []httpReport `json:"reports"`
		Claim   *httpClaim   `json:"claim,omitempty"`
	}
	// httpAnswer is an answer, a problem or an assignment.
	httpAnswer struct {
		ID      uint64 `json:"id"`
		Attempt uint32 `json:"attempt"`
		Payload []byte `json:"payload_base64"`
		Error   string `json:"error"`
		Detail  string `json:"detail"`
	}
	httpReply struct{ Jobs, Reports []httpAnswer }
)

// post fails if the request, or any job in it, is refused.
func post[Body any](ctx context.Context, c *httpConnection, path string, body Body) (reply httpReply, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://stint"+path, bytes.NewReader(text))
	if err != nil {
		return reply, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return reply, errors.Join(err, fmt.Errorf("%s: %s: %s", path, response.Status, text))
	}
	err = json.Unmarshal(text, &reply)
	for _, answer := range append(reply.Reports, reply.Jobs...) {
		if answer.Error != "" {
			return reply, fmt.Errorf("%s: %s: %s", path, answer.Error, answer.Detail)
		}
	}
	return reply, err
}

func (c *httpConnection) submit(ctx context.Context, jobs []job) error {
	batch := make([]httpJob, len(jobs))
	for i, j := range jobs {
		batch[i] = httpJob{j.key, jobKind, j.payload}
	}
	_, err := post(ctx, c, "/v1/jobs/batch", map[string][]httpJob{"jobs": batch})
	return err
}

func (c *httpConnection) exchange(ctx context.Context, limit int, receive func([]byte) error) (_ int, err error) {
	var claim *httpClaim
	if limit > 0 {
		claim = &httpClaim{Epoch: 1, Kinds: []string{jobKind}, Max: limit}
	}
	var reply httpReply
	if len(c.reports) > 0 {
		reply, err = post(ctx, c, c.worker+"/report", httpWork{c.reports, claim})
	} else if claim != nil {
		reply, err = post(ctx, c, c.worker+"/claim", claim)
	}
	c.reports = c.reports[:0]
	for _, assigned := range reply.Jobs {
		err = errors.Join(err, receive(assigned.Payload))
		c.reports = append(c.reports, httpReport{assigned.ID, assigned.Attempt, protocol.OutcomeSucceeded})
	}
	return len(c.reports), err
}

func (c *httpConnection) close() { c.client.CloseIdleConnections() }
