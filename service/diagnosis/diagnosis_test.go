package diagnosis

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stint/stint/service/protocol"
)

func TestTheRecentLogKeepsWholeLatestLinesWithinItsBound(t *testing.T) {
	var log RecentLog
	for i := range 100_000 {
		fmt.Fprintf(&log, "line %d\n", i)
	}
	kept := string(log.lines())
	if len(kept) < halfBytes-20 || len(kept) > 2*halfBytes || !strings.HasPrefix(kept, "line ") || !strings.HasSuffix(kept, "line 99998\nline 99999\n") {
		t.Fatalf("kept %d bytes: %.20q to %q", len(kept), kept, kept[len(kept)-20:])
	}
	if _, _ = log.Write(make([]byte, 10*halfBytes)); len(log.lines()) > 2*halfBytes {
		t.Fatalf("one long line grew it to %d bytes", len(log.lines()))
	}
}

func TestAStuckServiceStillGivesABundleAndOnlyOneAtATime(t *testing.T) {
	r, _ := New(nil, false)
	bundle, err := r.Bundle(t.Context(), 0, protocol.Status{}, func() (*protocol.Status, error) {
		if _, err := r.Bundle(t.Context(), 0, protocol.Status{}, nil); !errors.Is(err, protocol.Unavailable) {
			t.Errorf("a second bundle meanwhile: %v", err)
		}
		<-t.Context().Done()
		return nil, t.Context().Err()
	})
	if err != nil || len(bundle.Missing) != 1 || !strings.HasPrefix(bundle.Missing[0], "status.json") {
		t.Fatalf("missing %q, error %v", bundle.Missing, err)
	}
	if r.flight.Enabled() {
		t.Error("tracing goes on after the bundle")
	}
}

func TestAPartTooLargeForAFrameIsLeftOutByName(t *testing.T) {
	a := newArchive()
	a.add("noise", func(out *bytes.Buffer) error { _, err := io.CopyN(out, rand.Reader, protocol.MaxFrame); return err })
	a.add("small", indented(1))
	bundle, _ := a.finish()
	files, err := zip.NewReader(bytes.NewReader(bundle.Zip), int64(len(bundle.Zip)))
	if err != nil || len(files.File) != 1 || len(bundle.Missing) != 1 || !strings.HasPrefix(bundle.Missing[0], "noise") {
		t.Fatalf("missing %q, error %v", bundle.Missing, err)
	}
}
