package listener

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// crowdedWithin is all the time that a handshake gets while others are waiting for its place,
// so that peers who connect and say nothing cannot keep the rest out for long.
const crowdedWithin = 2 * time.Second

// handshakes bounds the connections whose peer is not known yet.
type handshakes struct {
	places chan struct{}

	mu      sync.Mutex
	running list.List // of *handshake, oldest first
}

type handshake struct {
	began time.Time
	abort context.CancelFunc
}

func newHandshakes(most int) *handshakes { return &handshakes{places: make(chan struct{}, most)} }

// begin waits for a place. The context ends when the handshake must; done gives the place up.
func (h *handshakes) begin(alive context.Context) (ctx context.Context, done func()) {
	for placed := false; !placed; {
		select {
		case h.places <- struct{}{}:
			placed = true
		case <-time.After(crowdedWithin / 20):
			h.abortSlow()
		}
	}
	ctx, abort := context.WithCancel(alive)
	h.mu.Lock()
	defer h.mu.Unlock()
	element := h.running.PushBack(&handshake{time.Now(), abort})
	return ctx, func() {
		abort()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.running.Remove(element)
		<-h.places
	}
}

func (h *handshakes) abortSlow() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for element := h.running.Front(); element != nil; element = element.Next() {
		if running, _ := element.Value.(*handshake); time.Since(running.began) >= crowdedWithin {
			running.abort()
		}
	}
}
