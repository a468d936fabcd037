package runner_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/stinttest"
)

// BenchmarkCommands runs batches of short commands on two slots, in turn with xargs -P2.
func BenchmarkCommands(b *testing.B) {
	const batch = 2000
	for _, program := range []string{"true", "echo"} {
		b.Run(program, func(b *testing.B) {
			s := stinttest.Start(b, func(c *service.Config) { c.Slots = 2 })
			job, err := client.Command("/bin/"+program, "x")
			if err != nil {
				b.Fatal(err)
			}
			var ours, theirs time.Duration
			for b.Loop() {
				began := time.Now()
				answers, err := s.Client.SubmitBatch(b.Context(), slices.Repeat([]client.Spec{job}, batch))
				if err != nil {
					b.Fatal(err)
				}
				if last, err := s.Client.Wait(b.Context(), answers[batch-1].ID); err != nil || last.State != client.Succeeded {
					b.Fatal(last, err)
				}
				ours += time.Since(began)

				xargs := exec.Command("xargs", "-P2", "-n1", "/bin/"+program)
				xargs.Stdin = strings.NewReader(strings.Repeat("x\n", batch))
				began = time.Now()
				if err := xargs.Run(); err != nil {
					b.Fatal(err)
				}
				theirs += time.Since(began)
			}
			b.ReportMetric(float64(b.N*batch)/ours.Seconds(), "jobs/s")
			b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x-xargs")
		})
	}
}
