// Package workload is the concurrent clients and workers that a service is crashed under.
// They live on through its crashes, take whatever answer they get, and record it for the oracle.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// Lease is the lease that the service must be given, so that reports can race its end.
const Lease = 50 * time.Millisecond

const (
	// actors run scenarios at random, all the time.
	actors = 3
	// mostFocused bounds the scenarios that were begun for one event type and are still under way.
	mostFocused = 6
	// connections are shared, so that requests overtake one another on them.
	connections = 2
)

// Options describe a workload.
type Options struct {
	Socket string
	// Home is a directory for its own files.
	Home string
	Seed uint64
	// Commands adds real commands and built-in kinds, for the service's runner.
	Commands bool
}

// Workload is the clients and workers of one data directory.
type Workload struct {
	options Options
	gate    gate
	ledger  ledger
	clients []*client.Client
	serial  atomic.Uint64

	// Scenarios end with acting, and everything else with alive.
	alive, acting     context.Context
	end, stopActing   context.CancelFunc
	unfocus           context.CancelFunc
	focused           chan struct{}
	scenarios, others sync.WaitGroup
	started           sync.Once
}

// New returns a workload that does nothing until Open.
func New(options Options) (*Workload, error) {
	file, err := os.OpenFile(filepath.Join(options.Home, "ledger"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &Workload{
		options: options, gate: gate{socket: options.Socket, changed: make(chan struct{})},
		ledger: ledger{file: file, outcomes: map[attemptID]bool{}}, unfocus: func() {}, focused: make(chan struct{}, mostFocused),
	}
	w.alive, w.end = context.WithCancel(context.Background())
	w.acting, w.stopActing = context.WithCancel(w.alive)
	return w, nil
}

// Open lets the clients reach the service, and has one of them work towards an event type, if one is named.
func (w *Workload) Open(eventType string) {
	w.gate.set(true)
	w.started.Do(w.start)
	var open context.Context
	open, w.unfocus = context.WithCancel(w.acting)
	w.scenarios.Go(func() {
		select {
		case w.focused <- struct{}{}:
			defer func() { <-w.focused }()
		case <-open.Done():
			return
		}
		a := w.newActor(w.acting)
		a.checkRecovery()
		for scenario := scenarioFor[eventType]; scenario != nil && open.Err() == nil; a.think() {
			scenario(a)
		}
	})
}

func (w *Workload) start() {
	for range connections {
		w.clients = append(w.clients, w.dial())
	}
	for range actors {
		w.scenarios.Go(func() {
			a := w.newActor(w.acting)
			for a.setUp(); a.ctx.Err() == nil; a.think() {
				scenarios[a.IntN(len(scenarios))](a)
			}
		})
	}
	w.others.Go(func() { w.work(w.alive, sharedQueues, kindTask) })
	w.others.Go(func() {
		for a := w.newActor(w.alive); a.ctx.Err() == nil; a.sleep(20 * time.Millisecond) {
			a.resolveUnknown()
		}
	})
}

// dial returns a client even if the service is not there.
func (w *Workload) dial() *client.Client {
	var connected atomic.Bool
	c, _ := client.Dial(w.alive, client.Options{ResendFor: time.Hour, Connect: func(ctx context.Context) (net.Conn, error) {
		if connected.Swap(true) {
			return w.gate.connect(ctx)
		}
		ours, theirs := net.Pipe()
		return ours, theirs.Close()
	}}) // closing a pipe cannot fail
	return c
}

// Shut follows the exit of the service. It returns the calls and runs since the last Shut,
// and a request that the service read and did not answer, if there is one.
func (w *Workload) Shut() (history oracle.History, ignored protocol.Request, err error) {
	w.unfocus()
	w.gate.shut()
	ignored = w.gate.wire.Ignored()
	history.Calls, err = w.gate.wire.Take()
	history.Runs = w.ledger.take()
	return history, ignored, err
}

// Client returns a client whose calls are recorded. Call Open first.
func (w *Workload) Client() *client.Client { return w.clients[0] }

// StopSubmitting ends the scenarios. Call it while the service is down, so that no request of theirs is left on its way.
func (w *Workload) StopSubmitting() {
	w.stopActing()
	w.scenarios.Wait()
}

// Finish follows StopSubmitting and Open. It lifts every limit and works until all jobs are final.
func (w *Workload) Finish(ctx context.Context) error {
	a := w.newActor(ctx)
	a.tearDown()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	working, done := context.WithCancel(ctx)
	defer done()
	helpers.Go(func() { w.work(working, nil, kindScripted) })
	for ; ; a.think() {
		status, err := a.client.Status(ctx)
		if err != nil {
			return fmt.Errorf("waiting for the last jobs: %w", err)
		}
		if status.Jobs.Accepted+status.Jobs.Running+status.Jobs.Unknown == 0 {
			return nil
		}
		a.cancelUnrunnable()
	}
}

// Close ends every client and worker.
func (w *Workload) Close() {
	w.end()
	for _, c := range w.clients {
		_ = c.Close() // it cannot fail
	}
	w.scenarios.Wait()
	w.others.Wait()
	_ = w.ledger.file.Close() // it was only read
}

// An actor is one goroutine's view of the workload. It drops errors: the wire has recorded them.
type actor struct {
	*Workload
	*rand.Rand
	ctx    context.Context
	client *client.Client
}

func (w *Workload) newActor(ctx context.Context) *actor {
	n := w.serial.Add(1)
	return &actor{Workload: w, Rand: rand.New(rand.NewPCG(w.options.Seed, n)), ctx: ctx, client: w.clients[n%connections]}
}

func (a *actor) name(prefix string) string { return fmt.Sprintf("%s-%d", prefix, a.serial.Add(1)) }
func (a *actor) chance(oneIn int) bool     { return a.IntN(oneIn) == 0 }
func (a *actor) think()                    { a.sleep(a.upTo(8 * time.Millisecond)) }

func (a *actor) upTo(d time.Duration) time.Duration { return time.Duration(a.Int64N(int64(d))) + 1 }

func (a *actor) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-a.ctx.Done():
	}
}
