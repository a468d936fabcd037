package jobfile

import (
	"iter"
	"time"

	"github.com/stint/stint/service/protocol"
)

const (
	// partBytes and protocol.MaxBatch bound what is read ahead of the service.
	partBytes = 4 << 20
	// linger is how long a line waits for others to share its commit, when they come slowly.
	linger = 100 * time.Millisecond
)

// Answered is a line's answer. Its Err, if any, names the line.
type Answered struct {
	Line        int
	Queue, Kind string
	protocol.Answer
}

// Send offers jobs and answers each, as the client's SubmitBatch does.
type Send func([]protocol.Spec) ([]protocol.Answer, error)

// Submit sends lines as they come, and yields their answers in order, a part at a time.
// Memory stays bounded until a line runs after a key that is not there yet. That line is
// sent again at the end, and the answers behind it wait for it. Once send has failed,
// the remaining lines are answered as not sent.
func Submit(lines iter.Seq[Line], send Send) iter.Seq[[]Answered] {
	return func(yield func([]Answered) bool) {
		done := make(chan struct{})
		defer close(done)
		b := batch{send: send}
		for part := range inParts(lines, done) {
			b.add(part)
			if len(b.early) == 0 {
				if !yield(b.answers) {
					return
				}
				b.answers = nil
			}
		}
		if len(b.early) > 0 {
			b.offer(b.early)
			yield(b.answers)
		}
	}
}

type batch struct {
	send    Send
	failed  bool
	answers []Answered // not yet yielded
	early   []offer    // came before a parent
}

// offer is a job, and its place in answers.
type offer struct {
	spec protocol.Spec
	at   int
}

func (b *batch) add(part []Line) {
	offers := make([]offer, 0, len(part))
	for _, line := range part {
		if line.Err == nil {
			offers = append(offers, offer{line.Spec, len(b.answers)})
		}
		b.answers = append(b.answers, Answered{line.Number, line.Spec.Queue, line.Spec.Kind, protocol.Answer{Key: line.Spec.Key, Err: line.Err}})
	}
	b.offer(offers)
	for _, o := range offers {
		if refusal := b.answers[o.at].Err; refusal != nil && refusal.Code == protocol.NotFound && len(o.spec.AfterKeys) > 0 {
			b.early = append(b.early, o)
		}
	}
}

func (b *batch) offer(offers []offer) {
	specs := make([]protocol.Spec, len(offers))
	for i := range offers {
		specs[i] = offers[i].spec
	}
	var answers []protocol.Answer
	if !b.failed && len(specs) > 0 {
		var err error
		answers, err = b.send(specs)
		b.failed = err != nil
	}
	for i, o := range offers {
		answered := &b.answers[o.at]
		if i < len(answers) {
			answered.Answer = answers[i]
		} else {
			answered.Err = protocol.Errorf(protocol.Unavailable, "not sent, because an earlier part of the batch failed")
		}
		answered.Err = atLine(answered.Line, answered.Err)
	}
}

// inParts gathers lines while the previous part is on its way.
func inParts(lines iter.Seq[Line], done <-chan struct{}) <-chan []Line {
	read, parts := make(chan Line, 32), make(chan []Line)
	go func() {
		defer close(read)
		for line := range lines {
			select {
			case read <- line:
			case <-done:
				return
			}
		}
	}()
	go func() {
		defer close(parts)
		for first := range read {
			select {
			case parts <- gather(first, read):
			case <-done:
				return
			}
		}
	}()
	return parts
}

func gather(first Line, read <-chan Line) []Line {
	part, size, late := []Line{first}, first.Spec.Size(), time.After(linger)
	for len(part) < protocol.MaxBatch && size < partBytes {
		select {
		case line, more := <-read:
			if !more {
				return part
			}
			part, size = append(part, line), size+line.Spec.Size()
		case <-late:
			return part
		}
	}
	return part
}
