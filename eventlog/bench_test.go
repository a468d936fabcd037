package eventlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

const benchEventBytes = 350

func benchBatch(events int) *Batch {
	b := new(Batch)
	for range events {
		b.Append(make([]byte, benchEventBytes))
	}
	return b
}

// BenchmarkCommit sets each commit size beside a bare append-and-fsync loop.
func BenchmarkCommit(b *testing.B) {
	for _, events := range []int{1, 16, 64, 100, 400} {
		batch := benchBatch(events)
		b.Run(fmt.Sprintf("events=%d/log", events), func(b *testing.B) {
			l := open(b, b.TempDir(), 0)
			b.SetBytes(int64(batch.Size()))
			b.ReportAllocs()
			for b.Loop() {
				must(b, l.Commit(batch))
			}
		})
		b.Run(fmt.Sprintf("events=%d/bare", events), func(b *testing.B) {
			f, err := os.Create(filepath.Join(b.TempDir(), "bare"))
			must(b, err)
			defer closeRead(f)
			b.SetBytes(int64(batch.Size()))
			for b.Loop() {
				_, err := f.Write(batch.buf)
				must(b, err)
				must(b, f.Sync())
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const events = 200_000
	l, batch := open(b, b.TempDir(), 0), benchBatch(100)
	for l.LastSeq() < events {
		must(b, l.Commit(batch))
	}
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			must(b, l.Scan(1, func(uint64, []byte) error { return nil }))
		}
		b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "events/s")
	})
	for name, next := range map[string]func(uint64) uint64{
		"in order":  func(seq uint64) uint64 { return seq%events + 1 },
		"at random": func(uint64) uint64 { return rand.Uint64N(events) + 1 },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			cursor := l.Cursor()
			for seq := uint64(1); b.Loop(); seq = next(seq) {
				if _, err := cursor.Event(seq); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
