package service_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/stinttest"
)

func roomy(c *service.Config) { c.QueueJobs, c.QueueBytes = 1<<30, 1<<40 }

// bareSyncRate returns how many times a second a plain loop can append and fsync.
func bareSyncRate(b *testing.B) float64 {
	file := must(os.Create(filepath.Join(b.TempDir(), "bare")))
	defer file.Close()
	record, start, n := make([]byte, 256), time.Now(), 0
	for ; time.Since(start) < time.Second/2; n++ {
		must(file.Write(record))
		if err := file.Sync(); err != nil {
			b.Fatal(err)
		}
	}
	return float64(n) / time.Since(start).Seconds()
}

// BenchmarkRoundTrip submits keyed jobs on connections that each wait for their answer.
func BenchmarkRoundTrip(b *testing.B) {
	for _, shape := range []struct{ connections, batch int }{{1, 1}, {64, 1}, {4, 100}} {
		b.Run(fmt.Sprintf("connections=%d/batch=%d", shape.connections, shape.batch), func(b *testing.B) {
			s, bare := stinttest.Start(b, roomy), bareSyncRate(b)
			var made atomic.Int64
			var senders sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range shape.connections {
				senders.Go(func() {
					c, payload, jobs := must(s.Dial()), make([]byte, 256), make([]client.Spec, shape.batch)
					defer c.Close()
					must(rand.Read(payload))
					for last := 0; last < b.N; {
						last = int(made.Add(int64(len(jobs))))
						for i := range jobs {
							jobs[i] = client.Spec{Kind: "task", Key: strconv.Itoa(last - i), Payload: payload}
						}
						if answers := must(c.SubmitBatch(context.Background(), jobs)); answers[0].Err != nil {
							b.Error(answers[0].Err)
							return
						}
					}
				})
			}
			senders.Wait()
			rate := float64(made.Load()) / b.Elapsed().Seconds()
			b.ReportMetric(rate, "jobs/s")
			b.ReportMetric(rate/bare, "x-bare-fsync")
		})
	}
}
