package eventlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSnapshotRoundTripAndAbandonment(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 0)
	fill(t, l, 1, 3)
	state := strings.Repeat("0123456789", chunkBytes/4)
	written := snapshot(t, l, state)
	fill(t, l, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.WriteSnapshot(ctx, 4, someTime, func(io.Writer) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := l.WriteSnapshot(t.Context(), 5, someTime, nil); !errors.Is(err, ErrNotYet) {
		t.Fatal(err)
	}
	listed, err := l.Snapshots()
	must(t, err)
	if len(listed) != 1 || listed[0].Seq != 3 || listed[0].Bytes != written.Bytes || !listed[0].Time.Equal(someTime) {
		t.Fatalf("listed %+v", listed)
	}
	var got bytes.Buffer
	must(t, l.ReadSnapshot(3, func(r io.Reader) error {
		_, err := got.ReadFrom(r)
		return err
	}))
	must(t, l.Close())
	if files := readImage(t, dir); got.String() != state || len(files) != 4 {
		t.Fatalf("read %d of %d bytes from %q", got.Len(), len(state), slices.Collect(maps.Keys(files)))
	}
}

func TestTrimKeepsWhatIsNeededInFewPacks(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 200)
	random := rand.New(rand.NewPCG(3, 4))
	needed := map[uint64]bool{}
	for round := range 40 {
		before := l.LastSeq()
		fill(t, l, 3, 30)
		for seq := before + 1; seq <= l.LastSeq(); seq++ {
			needed[seq] = true
		}
		deaths := []int{5, 5, 5, 60, 98}[round%5]
		for _, seq := range slices.Sorted(maps.Keys(needed)) {
			if random.IntN(100) < deaths {
				delete(needed, seq)
			}
		}
		must(t, l.Trim(t.Context(), snapshot(t, l, "").Seq, maps.Keys(needed)))
		if round%7 == 0 {
			must(t, l.Close())
			l = open(t, dir, 200)
		}
		var live int64
		cursor := l.Cursor()
		for seq := range needed {
			event, err := cursor.Event(seq)
			must(t, errors.Join(err, checkEvent(seq, event)))
			live += int64(len(event)) + 3
		}
		must(t, l.ScanPacks(checkEvent))
		onDisk, err := listPacks(dir)
		must(t, err)
		stats := l.Stats()
		if stats.Segments != 1 || stats.PackBytes > 3*live+200 || len(onDisk) != stats.Packs || int64(stats.Packs) > 2+8*stats.PackBytes/l.packBytes {
			t.Fatalf("round %d: %d live bytes take %+v in %d files", round, live, stats, len(onDisk))
		}
	}
	if err := l.Scan(1, checkEvent); !errors.Is(err, ErrGone) {
		t.Fatal(err)
	}
}

func TestRecoveryFinishesATrimOnEitherSideOfItsSeal(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	fill(t, l, 4, 2)
	seq := snapshot(t, l, "").Seq
	must(t, l.Close())
	before := readImage(t, dir)
	l = open(t, dir, 1)
	must(t, l.Trim(t.Context(), seq, slices.Values([]uint64{3})))
	must(t, l.Close())
	after := readImage(t, dir)

	for _, want := range []image{before, after} {
		both := maps.Clone(before)
		maps.Copy(both, after)
		both[sealFile], both[snapshotDir+"/"+numberedName(9)+".tmp"] = want[sealFile], []byte("half")
		dir := both.write(t)
		l := open(t, dir, 1)
		event, err := l.Cursor().Event(3)
		must(t, errors.Join(err, checkEvent(3, event), l.Close()))
		if got := readImage(t, dir); !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, want %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}
