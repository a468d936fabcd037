package limits

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// BenchmarkBesideABacklog shows what a submit and a page of a listing cost with few and with many jobs queued.
func BenchmarkBesideABacklog(b *testing.B) {
	const page = 20
	for _, backlog := range []int{page, 100_000} {
		c, job := stintbin.Start(b).Client(), client.Spec{Kind: "task"}
		must(c.SubmitBatch(b.Context(), slices.Repeat([]client.Spec{job}, backlog)))
		b.Run(fmt.Sprint("list/", backlog), func(b *testing.B) {
			for b.Loop() {
				must(0, c.Call(b.Context(), &protocol.List{Limit: page, Newest: true}, new(protocol.Page)))
			}
		})
		b.Run(fmt.Sprint("submit/", backlog), func(b *testing.B) {
			for b.Loop() {
				must(c.Submit(b.Context(), job))
			}
		})
	}
}

// BenchmarkSubmitBesideOutput shows what a job that prints as fast as it can costs another client.
func BenchmarkSubmitBesideOutput(b *testing.B) {
	for _, command := range [][]string{{"sleep", "3600"}, {"yes"}} {
		b.Run(command[0], func(b *testing.B) {
			s := stintbin.Start(b)
			c := s.Client()
			id := s.OK(append([]string{"submit", "--"}, command...)...)
			s.Await(id, protocol.Running)
			for b.Loop() {
				must(c.Submit(b.Context(), client.Spec{Kind: "task"}))
			}
			s.Await(id, protocol.Running) // it has not met the output limit
		})
	}
}
