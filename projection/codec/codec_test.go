package codec

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
)

type sample struct {
	Small    uint8
	Text     string
	Data     []byte
	Maybe    *int
	When     time.Time
	Children []sample
}

func (s *sample) Fields(c *Coder) {
	Uint(c, &s.Small)
	Name(c, &s.Text)
	Bytes(c, &s.Data)
	Optional(c, &s.Maybe, Int)
	Time(c, &s.When)
	List(c, &s.Children, 3, Struct)
}

func TestRecordsComeBackAsTheyWent(t *testing.T) {
	for _, want := range []sample{
		{},
		{Maybe: new(0)},
		{Small: 200, Text: "\xff", Data: []byte{0}, When: time.Unix(5, 6).UTC(), Children: []sample{{}, {Maybe: new(-7)}, {}}},
	} {
		got := sample{Small: 1, Text: "left over", Maybe: new(1)}
		if err := new(Coder).Decode(new(Coder).Encode(nil, &want), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheBytesArePlainMsgpackWithoutTrailingZeros(t *testing.T) {
	want, err := msgpack.Marshal([]any{nil, "hi"})
	if got := new(Coder).Encode(nil, &sample{Text: "hi"}); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got % x, want % x (%v)", got, want, err)
	}
}

func TestBadInputIsRefusedBeforeItCostsMemory(t *testing.T) {
	extra := []byte{0x97, 0, 0xc0, 0xc0, 0xc0, 0, 0xc0}
	for name, row := range map[string]struct {
		data []byte
		want error
	}{
		"a 4 GiB bin":       {data: []byte{0x93, 0, 0xc0, 0xc6, 0xff, 0xff, 0xff, 0xff}},
		"a 4 G array":       {data: []byte{0xdd, 0xff, 0xff, 0xff, 0xff}},
		"a number too big":  {data: []byte{0x91, 0xcd, 1, 0}},
		"bytes left over":   {data: []byte{0x90, 0}},
		"a map":             {data: []byte{0x80}},
		"nothing":           {},
		"a list past bound": {[]byte{0x96, 0, 0xc0, 0xc0, 0xc0, 0, 0x94, 0x90, 0x90, 0x90, 0x90}, ErrTooMany},
		"a field too many":  {append(extra, bytes.Repeat([]byte{0x91}, 1<<20)...), ErrUnknownField},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := new(Coder).Decode(row.data, new(sample))
		runtime.ReadMemStats(&after)
		if err == nil || row.want != nil && !errors.Is(err, row.want) || after.TotalAlloc-before.TotalAlloc > 64<<10 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, after.TotalAlloc-before.TotalAlloc)
		}
	}
	nested := append(append(extra, bytes.Repeat([]byte{0x91}, 1<<20)...), 0xa1, 'x')
	if err := (&Coder{SkipUnknown: true}).Decode(nested, new(sample)); err != nil {
		t.Errorf("skipping a deep unknown field: %v", err)
	}
}
