package metrics

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

const (
	// MaxQueues bounds the values of the queue label. The deepest queues get their own.
	MaxQueues = 100
	// OtherQueues labels the sum of the rest. No queue's name has a space.
	OtherQueues = "other queues"
)

// Moment is what one actor may see of the service now.
type Moment struct {
	Actor    projection.Actor
	Now      time.Time
	Status   *protocol.Status
	Queues   []protocol.Queue
	Outcomes Outcomes
}

// Text returns the metrics that the moment's actor may see.
func (r *Registry) Text(m Moment) []byte {
	var p page
	p.queues(fewQueues(m.Queues), m.Now)
	p.outcomes(&m.Outcomes)
	p.single("stint_unknown_jobs", "gauge", "Jobs whose worker was lost, and that wait for a resolve.", float64(m.Status.Jobs.Unknown))
	p.single("stint_workers", "gauge", "Connected worker instances.", float64(m.Status.Workers))
	p.single("stint_start_time_seconds", "gauge", "When the service started, in Unix time.", float64(m.Status.Started.UnixMilli())/1000)

	r.mu.Lock()
	defer r.mu.Unlock()
	p.refusals(r.refusalsOf(m.Actor))
	if m.Actor.Admin { // these are about everyone's work
		p.single("stint_slots", "gauge", "Jobs that the service's runners may run at once.", float64(m.Status.Slots))
		p.single("stint_slots_busy", "gauge", "Jobs that the service's runners are running.", float64(m.Status.SlotsBusy))
		p.single("stint_connections", "gauge", "Open connections.", float64(m.Status.Connections))
		p.single("stint_log_bytes", "gauge", "Size of the log, its packs and its snapshots.", float64(m.Status.LogBytes))
		p.single("stint_disk_free_bytes", "gauge", "Free space under the data directory.", float64(m.Status.FreeBytes))
		p.histogram("stint_commit_events", "Events in one commit.", &r.commitEvents)
		p.histogram("stint_commit_bytes", "Size of one commit.", &r.commitBytes)
		p.histogram("stint_fsync_seconds", "Time to write and sync one commit.", &r.sync)
	}
	return p.text
}

// fewQueues folds all but the deepest queues into one.
func fewQueues(queues []protocol.Queue) []protocol.Queue {
	if len(queues) <= MaxQueues {
		return queues
	}
	depth := func(q *protocol.Queue) int { return q.Jobs.Accepted + q.Jobs.Running + q.Jobs.Unknown }
	slices.SortStableFunc(queues, func(a, b protocol.Queue) int { return cmp.Compare(depth(&b), depth(&a)) })
	rest := protocol.Queue{Name: OtherQueues}
	for _, q := range queues[MaxQueues:] {
		rest.Jobs.Accepted += q.Jobs.Accepted
		rest.Jobs.Running += q.Jobs.Running
		rest.Jobs.Unknown += q.Jobs.Unknown
		rest.Bytes += q.Bytes
		if !q.OldestReady.IsZero() && (rest.OldestReady.IsZero() || q.OldestReady.Before(rest.OldestReady)) {
			rest.OldestReady = q.OldestReady
		}
	}
	return append(queues[:MaxQueues], rest)
}

// page is the text so far. Samples belong to the family that was begun last.
type page struct {
	text []byte
	name string
}

func (p *page) family(name, kind, help string) {
	p.name, p.text = name, fmt.Appendf(p.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample takes its labels as name, value, name, value.
func (p *page) sample(suffix string, value float64, labels ...string) {
	p.text = append(p.text, p.name+suffix...)
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscaper.Replace(pair[1])+`"`)
	}
	if len(pairs) > 0 {
		p.text = fmt.Appendf(p.text, "{%s}", strings.Join(pairs, ","))
	}
	p.text = fmt.Appendf(p.text, " %s\n", number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (p *page) single(name, kind, help string, value float64) {
	p.family(name, kind, help)
	p.sample("", value)
}

func (p *page) queues(queues []protocol.Queue, now time.Time) {
	p.family("stint_queue_depth", "gauge", "Unfinished jobs.")
	for _, q := range queues {
		p.sample("", float64(q.Jobs.Accepted), "queue", q.Name, "state", string(protocol.Accepted))
		p.sample("", float64(q.Jobs.Running), "queue", q.Name, "state", string(protocol.Running))
		p.sample("", float64(q.Jobs.Unknown), "queue", q.Name, "state", string(protocol.Unknown))
	}
	p.family("stint_queue_bytes", "gauge", "Payload of the unfinished jobs.")
	for _, q := range queues {
		p.sample("", float64(q.Bytes), "queue", q.Name)
	}
	p.family("stint_queue_oldest_wait_seconds", "gauge", "Longest wait among the ready jobs that are next in line.")
	for _, q := range queues {
		var wait time.Duration
		if !q.OldestReady.IsZero() {
			wait = max(now.Sub(q.OldestReady), 0)
		}
		p.sample("", wait.Seconds(), "queue", q.Name)
	}
}

func (p *page) outcomes(o *Outcomes) {
	p.single("stint_jobs_accepted_total", "counter", "Jobs accepted.", float64(o.Accepted))
	p.family("stint_jobs_finished_total", "counter", "Jobs that reached a final state.")
	for phase := projection.Succeeded; phase <= projection.Expired; phase++ {
		p.sample("", float64(o.Finished[phase]), "state", phase.String())
	}
	p.family("stint_attempts_ended_total", "counter", "Attempts that ended or were resolved.")
	for ending := projection.EndSucceeded; ending <= projection.EndResolvedFailed; ending++ {
		p.sample("", float64(o.Attempts[ending]), "outcome", ending.String())
	}
}

// refusals has every series from the start, so that rate() sees the first refusal too.
func (p *page) refusals(counts map[refusal]uint64) {
	p.family("stint_refusals_total", "counter", "Connections, requests and jobs of a batch that got an error.")
	for _, transport := range []Transport{Frames, HTTP} {
		for _, code := range protocol.Codes {
			p.sample("", float64(counts[refusal{transport, code}]), "transport", string(transport), "error", string(code))
		}
	}
}

func (p *page) histogram(name, help string, h *histogram) {
	p.family(name, "histogram", help)
	var total uint64
	for i, bound := range append(slices.Clip(h.bounds), math.Inf(1)) {
		total += h.counts[i]
		p.sample("_bucket", float64(total), "le", number(bound))
	}
	p.sample("_sum", h.sum)
	p.sample("_count", float64(total))
}
