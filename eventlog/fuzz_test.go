package eventlog

import (
	"bytes"
	"errors"
	"testing"
)

// FuzzCommit puts any bytes between two real commits. Both must be salvaged, and
// whatever else passes for a commit must be exactly what encoding it would give.
func FuzzCommit(f *testing.F) {
	sum := logID{1}.checksum()
	frame := func(at position, events ...[]byte) []byte {
		var b Batch
		for _, event := range events {
			b.Append(event)
		}
		h, entry := b.encode(sum, at)
		return append(h.appendFraming(nil, sum), entry[headerBytes:]...)
	}
	middle := frame(position{2, 2}, []byte("one"), nil, bytes.Repeat([]byte("x"), 200))
	for _, seed := range [][]byte{nil, middle, middle[:50], middle[1:], make([]byte, 100), bytes.Repeat([]byte(commitMagic), 30)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise []byte) {
		const lastIndex = 1 << 62
		data := append(frame(position{1, 1}, noise), noise...)
		data = append(data, frame(position{lastIndex, 9}, []byte("last"))...)
		w := newWalker(bytes.NewReader(data), "fuzz", sum, noLimit)
		defer w.release()
		var found []uint64
		err := w.salvage(1, func(c commit) error {
			var events [][]byte
			_ = c.visit(0, func(_ uint64, event []byte) error {
				events = append(events, event)
				return nil
			})
			if again := frame(c.position, events...); !bytes.HasSuffix(again, data[c.bodyOffset-headerBytes:c.end()]) {
				t.Fatalf("commit %d does not encode to its own bytes", c.index)
			}
			found = append(found, c.index)
			return nil
		}, func(*DamageError) error { return nil })
		if errors.Is(err, ErrNewerFormat) {
			return
		}
		if err != nil || len(found) < 2 || found[0] != 1 || found[len(found)-1] != lastIndex {
			t.Fatalf("found commits %d: %v", found, err)
		}
	})
}
