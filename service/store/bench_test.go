package store

import (
	"testing"

	"github.com/stint/stint/projection"
)

// BenchmarkBacklog reads a log of a million waiting jobs with 256-byte payloads.
func BenchmarkBacklog(b *testing.B) {
	const jobs = 1_000_000
	dir := b.TempDir()
	d := drive(b, dir, Options{})
	for d.state.Len() < jobs {
		for range 1000 {
			d.submit(256)
		}
		d.commit()
		if d.store.snapshotDue() || d.state.Len() == 1000 {
			d.maintain()
		}
	}
	must(b, d.store.Close())
	b.Run("fold", func(b *testing.B) {
		a := archive(b, dir)
		for b.Loop() {
			must(b, a.Fold(projection.New(), nil))
		}
		b.ReportMetric(float64(b.N)*jobs/b.Elapsed().Seconds(), "events/s")
	})
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			s, _, err := Open(dir, Options{})
			must(b, err)
			b.ReportMetric(float64(s.tailEvents.Load()), "tail-events")
			must(b, s.Close())
		}
	})
}
