package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
)

func TestServicesBesideEachOtherKeepTheirOwnSocket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	first := start(t, func(c *service.Config) { c.Socket = filepath.Join(dir, "a.sock") })
	if err := first.Stop(); err != nil {
		t.Fatal(err)
	}
	second := &rig{t: t, Service: stinttest.Start(t, func(c *service.Config) { c.Socket = filepath.Join(dir, protocol.SocketName) })}
	second.http = clientOf(t, second.Config.Socket+".http")
	if err := first.Restart(); err != nil {
		t.Fatal(err)
	}
	first.do(200, "GET /v1/status", "").has("dir", first.Config.Dir)
	second.do(200, "GET /v1/status", "").has("dir", second.Config.Dir, "http_socket", second.Config.Socket+".http")
}

func TestConnectionsShareOneBound(t *testing.T) {
	r := start(t, func(c *service.Config) { c.MaxConnections, c.Slots = 2, 0 })
	must(r.Client.Status(t.Context()))
	r.do(200, "GET /v1/status", "").has("connections", "2")
	surplus := &rig{t: t, http: clientOf(t, r.socket())}
	conn := must(dial(r.socket()))
	defer conn.Close()
	response := must(http.ReadResponse(bufio.NewReader(conn), nil))
	defer response.Body.Close()
	got := reply{t, response, string(must(io.ReadAll(response.Body)))}
	surplus.validate(request("GET /v1/status", ""), got.has("error", "unavailable", "status", "503").mentions("--max-connections"))
}

func TestOversizedBodyIsRefusedBeforeItIsSent(t *testing.T) {
	r := start(t)
	conn := must(dial(r.socket()))
	defer conn.Close()
	must(fmt.Fprintf(conn, "POST /v1/jobs HTTP/1.1\r\nHost: stint\r\nContent-Length: %d\r\n\r\n", protocol.MaxFrame+1))
	response := must(http.ReadResponse(bufio.NewReader(conn), nil))
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s", response.Status)
	}
}

func TestClientsThatWaitOrNeverReadCannotHoldUpAStop(t *testing.T) {
	r := start(t)
	r.do(201, "POST /v1/jobs", plainJob)
	r.do(200, "POST /v1/workers/w/claim", `{"kinds": ["k"]}`)
	r.write("stdout", 0, strings.Repeat("x", protocol.MaxChunk))
	followed := r.open("GET /v1/jobs/1/output/stdout?follow") //nolint:bodyclose // open sees to it
	r.events("GET /v1/events").until("id: ")
	silent := must(dial(r.socket()))
	defer silent.Close()
	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(followed.Body); err == nil {
		t.Error("output that was cut short ended as if it were whole")
	}
	if _, err := os.Lstat(r.socket()); err == nil {
		t.Error("the socket was left behind")
	}
}
