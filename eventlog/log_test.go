package eventlog

import (
	"errors"
	"math/rand/v2"
	"testing"
)

func TestEventsSurviveRollsAndRestarts(t *testing.T) {
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	for _, segmentBytes := range []int{20_000, 300, 0, 50_000, 1} {
		l := open(t, dir, segmentBytes)
		cursor := l.Cursor()
		for range 40 {
			fill(t, l, 1, 1+random.IntN(2)*random.IntN(400))
			for _, seq := range []uint64{l.LastSeq(), 1 + random.Uint64N(l.LastSeq())} {
				event, err := cursor.Event(seq)
				must(t, err)
				must(t, checkEvent(seq, event))
			}
		}
		want := 1 + random.Uint64N(l.LastSeq())
		must(t, l.Scan(want, func(seq uint64, event []byte) error {
			if seq != want {
				t.Fatalf("scan gave event %d, want %d", seq, want)
			}
			want++
			got, err := cursor.Event(seq)
			return errors.Join(err, checkEvent(seq, got), checkEvent(seq, event))
		}))
		if want != l.LastSeq()+1 {
			t.Fatalf("scan stopped before %d of %d", want, l.LastSeq())
		}
		if _, err := cursor.Event(want); !errors.Is(err, ErrNotYet) {
			t.Fatalf("reading past the end: %v", err)
		}
		must(t, l.Close())
	}
}
