package server

import (
	"context"
	"time"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// follower is a request that may wait for news.
type follower struct {
	// job is whose news it waits for, or 0 for any event.
	job    uint64
	within time.Duration
	// look returns the answer as things stand, and whether it says anything new.
	look func() (answer protocol.Message, news bool, err error)
}

func (c *caller) follower(request protocol.Request) *follower {
	switch r := request.(type) {
	case *protocol.ReadOutput:
		return &follower{job: r.ID, within: r.Within, look: func() (protocol.Message, bool, error) {
			state, err := c.freezeFor(r.ID)
			output, err := read(c, state, err, func(view *query.View) (*protocol.Output, error) { return view.Output(r) })
			return output, err == nil && (output.Ended || len(output.Stdout)+len(output.Stderr) > 0), err
		}}
	case *protocol.ReadEvents:
		return &follower{within: r.Within, look: func() (protocol.Message, bool, error) {
			state, err := c.freezeFor(0)
			events, err := read(c, state, err, func(view *query.View) (*protocol.Events, error) { return view.Events(r) })
			if err != nil {
				return nil, false, err
			}
			// The first answer to "from now on" comes at once, so that the client knows where now is.
			news := len(events.Events) > 0 || r.Job != 0 || r.From == 0 || events.Next <= state.Seq
			r.From = events.Next
			return events, news, nil
		}}
	}
	return nil
}

func (c *caller) follow(f *follower, send func(protocol.Message, error)) {
	waiting, cancel := context.WithTimeout(c.alive, min(f.within, protocol.MaxWait))
	defer cancel()
	for sent := false; !sent; {
		// Listening begins before looking, so that nothing can slip in between.
		came, done := c.server.options.Sequencer.Listen(f.job)
		c.peer.Sink.Throttle(func() {
			answer, news, err := f.look()
			if sent = news || err != nil || waiting.Err() != nil; sent {
				send(answer, err)
			}
		})
		if !sent {
			select {
			case <-came:
			case <-waiting.Done():
			}
		}
		done()
	}
}
