package console

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// must panics, which fails the test with the caller's line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve runs a console on a directory until the test ends or stop is called, and returns its link.
func serve(t testing.TB, dir string) (link string, stop func()) {
	c := must(Start(Options{Dir: dir, Service: client.Options{Socket: filepath.Join(dir, protocol.SocketName)}}))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := c.Run(ctx); err != nil {
			t.Errorf("the console ended with %v", err)
		}
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	return c.Link(), stop
}

func send(request *http.Request) (*http.Response, string) {
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, string(must(io.ReadAll(response.Body)))
}

// fetch decodes the answer to a question, which must have this status.
func fetch[R any](t testing.TB, status int, link, path string) (reply R) {
	t.Helper()
	response, body := send(must(http.NewRequest(http.MethodGet, link+"api/"+path, nil)))
	if err := json.Unmarshal([]byte(body), &reply); err != nil || response.StatusCode != status {
		t.Fatalf("%s: status %d, want %d: %v: %.500s", path, response.StatusCode, status, err, body)
	}
	return reply
}

func get[R any](t testing.TB, link, path string) R {
	t.Helper()
	return fetch[R](t, http.StatusOK, link, path)
}

// originOf is what a browser sends as Origin from the page at link.
func originOf(link string) string { return strings.Join(strings.Split(link, "/")[:3], "/") }

func awaitHistory(t testing.TB, link string) (f frame) {
	t.Helper()
	stintbin.Eventually(t, "the log to be read", func() bool {
		f = get[frame](t, link, "frame")
		return f.Read == 1
	})
	return f
}

func submit(c *client.Client, spec client.Spec) uint64 {
	return must(c.Submit(context.Background(), spec)).ID
}

// held is an attempt that a test ends when it likes.
type held struct {
	*client.Attempt
	session *client.Session
}

// start submits a job, of a kind that no other waiting job has, and claims it.
func start(c *client.Client, spec client.Spec) held {
	submit(c, spec)
	return claim(c, spec.Kind)
}

func claim(c *client.Client, kind string) held {
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{kind}, Name: "tester"}))
	return held{must(session.Claim(context.Background(), 1, stintbin.Patience)).Attempts[0], session}
}

func (h held) end(outcome protocol.Outcome, reason string) uint64 {
	must(h.session.ReportAndClaim(context.Background(), []client.Report{h.Ended(outcome, reason)}, 0))
	return h.ID
}

// copyOf copies a stopped service's directory.
func copyOf(t testing.TB, dir string) string {
	copied := filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return copied
}

// damage spoils the event that holds marker.
func damage(t testing.TB, dir, marker string) {
	t.Helper()
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*", "*"))) {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), marker) {
			must(0, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), marker, strings.ToUpper(marker))), 0o600))
			return
		}
	}
	t.Fatalf("no file in %s holds %q", dir, marker)
}
