package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stint/stint/projection/codec"
)

func frame(t testing.TB, id uint64, request Request) []byte {
	data, err := AppendFrame(nil, new(codec.Coder), request.Op(), id, request)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// collect returns a line for each frame, and one for the end.
func collect(r io.Reader) (lines []string) {
	err := (&Framer{Wanted: Op.Known, Handle: func(h Header, body []byte) error {
		lines = append(lines, fmt.Sprintf("%d %d %x", h.Op, h.ID, body))
		return nil
	}}).ReadAll(r)
	if refusal, ok := errors.AsType[*Error](err); ok {
		err = refusal.Code
	}
	return append(lines, err.Error())
}

func TestTheDocumentedFrame(t *testing.T) {
	got := frame(t, 1, &Submit{Jobs: []Spec{{Kind: "double", Payload: []byte("21"), Key: "k"}}})
	want := "STNT\x00\x01\x00\x01\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00\x01\x91\x91\x93\xa6double\xc4\x0221\xa1k"
	if string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// FuzzFrames holds that any bytes read the same however they are cut, and that a request
// which decodes encodes to something that decodes to the same.
func FuzzFrames(f *testing.F) {
	for _, newRequest := range requests {
		f.Add(frame(f, 1, newRequest()))
	}
	f.Add(append(frame(f, 2, &Submit{Jobs: []Spec{{Kind: "k", Payload: make([]byte, 9000), AfterKeys: []string{"a"}, MaxMemory: 1}}, Environment: &Environment{}}),
		frame(f, 3, &Work{Reports: []Report{{ID: 1, ExitCode: new(0)}}})...))
	f.Add([]byte("STNT\x00\x01\x77\x77\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x01..GET /"))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, cut := collect(bytes.NewReader(data)), collect(iotest.OneByteReader(bytes.NewReader(data)))
		if strings.Join(whole, "\n") != strings.Join(cut, "\n") {
			t.Fatalf("read whole: %q\nread byte by byte: %q", whole, cut)
		}
		_ = (&Framer{Wanted: Op.Known, Handle: func(h Header, body []byte) error {
			if request, refusal := DecodeRequest(new(codec.Coder), h.Op, body); refusal == nil {
				once := frame(t, 1, request)
				again, refusal := DecodeRequest(new(codec.Coder), h.Op, once[HeaderSize:])
				if refusal != nil || !bytes.Equal(frame(t, 1, again), once) {
					t.Fatalf("%+v does not survive a round trip: %v", request, refusal)
				}
			}
			return nil
		}}).ReadAll(bytes.NewReader(data))
	})
}

func TestParentsComeFirstAndCyclesAreNamed(t *testing.T) {
	job := func(key string, after ...string) Spec { return Spec{Key: key, AfterKeys: after} }
	order, cycles := ParentsFirst([]Spec{job("last", "mid", "elsewhere"), job("a", "b"), job(""), job("mid", "first"), job("b", "a"), job("first"), job("self", "self")})
	if got := fmt.Sprint(order); got != "[5 3 0 2]" {
		t.Errorf("order %s", got)
	}
	if len(cycles) != 3 || cycles[4].Message != `dependency cycle: "a" after "b" after "a"` {
		t.Errorf("cycles %v", cycles)
	}
}
