// Package metrics counts what a service does, and writes it in Prometheus's text format.
//
// It does not use the Prometheus client library, whose start-up every short-lived
// command of the one binary would pay for.
package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Transport is what carried a request.
type Transport string

// The transports.
const (
	Frames Transport = "frames"
	HTTP   Transport = "http"
)

// Registry has the counts that the state does not. It is safe for many goroutines.
type Registry struct {
	mu                              sync.Mutex
	refusals                        map[string]map[refusal]uint64 // by identity
	commitEvents, commitBytes, sync histogram
}

type refusal struct {
	transport Transport
	code      protocol.Code
}

// New returns a registry with nothing counted.
func New() *Registry {
	return &Registry{
		refusals:     map[string]map[refusal]uint64{},
		commitEvents: newHistogram(1, 4, 16, 64, 256, 1024, 4096, 16384),
		commitBytes:  newHistogram(256, 1<<10, 4<<10, 16<<10, 64<<10, 256<<10, 1<<20, 4<<20),
		sync:         newHistogram(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 5),
	}
}

// Committed counts one commit, whose write and sync took so long.
func (r *Registry) Committed(events, bytes int, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commitEvents.observe(float64(events))
	r.commitBytes.observe(float64(bytes))
	r.sync.observe(took.Seconds())
}

// Refused counts one refusal of a request or a connection.
func (r *Registry) Refused(identity string, transport Transport, code protocol.Code) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusals[identity] == nil {
		r.refusals[identity] = map[refusal]uint64{}
	}
	r.refusals[identity][refusal{transport, code}]++
}

// Answered counts the refusals in an answer: the whole of it, or single jobs.
func (r *Registry) Answered(identity string, transport Transport, answer protocol.Message) {
	var jobs []protocol.Answer
	switch m := answer.(type) {
	case *protocol.Error:
		r.Refused(identity, transport, m.Code)
	case *protocol.Answers:
		jobs = m.Jobs
	case *protocol.Assigned:
		jobs = m.Reports
	}
	for i := range jobs {
		if jobs[i].Err != nil {
			r.Refused(identity, transport, jobs[i].Err.Code)
		}
	}
}

// refusalsOf adds up the refusals that the actor may know of. It needs r.mu.
func (r *Registry) refusalsOf(actor projection.Actor) map[refusal]uint64 {
	if !actor.Admin {
		return maps.Clone(r.refusals[actor.Identity])
	}
	total := map[refusal]uint64{}
	for _, counts := range r.refusals {
		for kind, n := range counts {
			total[kind] += n
		}
	}
	return total
}

type histogram struct {
	bounds []float64
	counts []uint64 // one for each bound, and one for what is past them all
	sum    float64
}

func newHistogram(bounds ...float64) histogram {
	return histogram{bounds: bounds, counts: make([]uint64, len(bounds)+1)}
}

func (h *histogram) observe(value float64) {
	bucket, _ := slices.BinarySearch(h.bounds, value)
	h.counts[bucket]++
	h.sum += value
}
