package sequencer_test

import (
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/sequencer"
)

// connect returns a connection that lasts, and a way to ask on it.
func (r *rig) connect() (*sequencer.Peer, func(protocol.Request) protocol.Message) {
	answered := make(sequencer.Waiter, 1)
	peer := &sequencer.Peer{Actor: owner, Sink: answered}
	return peer, func(request protocol.Request) protocol.Message {
		r.Handle(sequencer.Call{Peer: peer, Op: request.Op()}, request)
		r.Flush()
		return <-answered
	}
}

// slowLog lets time pass during its next commit.
type slowLog struct {
	storeLog
	during func()
}

func (l *slowLog) Commit(batch *eventlog.Batch) error {
	if during := l.during; during != nil {
		l.during = nil
		during()
	}
	return l.storeLog.Commit(batch)
}

func TestAStalledDiskBlamesNoWorker(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.submit(protocol.Spec{})
	r.log.during = func() { r.pass(time.Minute) }
	equal(t, "claims", r.claims(), 1)
	r.pass(20 * time.Second)
	equal(t, "after the stall", r.phase(1), projection.Running)
	r.pass(11 * time.Second)
	equal(t, "a lease after it", r.phase(1), projection.Unknown)
}

func TestSlowSyncsInARowBlameNoWorker(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.submit(protocol.Spec{})
	equal(t, "claims", r.claims(), 1)
	for range 4 {
		r.log.during = func() { r.pass(9 * time.Second) }
		r.submit(protocol.Spec{})
	}
	equal(t, "after them", r.phase(1), projection.Running)
	r.pass(31 * time.Second)
	equal(t, "a lease later", r.phase(1), projection.Unknown)
}

func TestALateAttachReleasesNothingOfAWorkerThatWasForgottenMeanwhile(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.do(&protocol.Attach{Instance: "w", Epoch: 2})
	r.pass(time.Minute)
	r.submit(protocol.Spec{})
	r.do(&protocol.Work{Instance: "w", Epoch: 2, Max: 1, Kinds: []string{"task"}})
	r.do(&protocol.Attach{Instance: "w", Epoch: 1})
	equal(t, "phase", r.phase(1), projection.Running)
}

func TestARunnerKeepsToTheSlotsAfterASilenceOrTheEndOfAnOldConnection(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z") // it has no slots
	r.submit(protocol.Spec{})
	old, askOld := r.connect()
	_, ask := r.connect()
	claims := func() int {
		assigned, _ := ask(&protocol.Work{Instance: "w", Epoch: 2, Max: 1, Kinds: []string{"task"}}).(*protocol.Assigned)
		return len(assigned.Jobs)
	}
	ask(&protocol.Attach{Instance: "w", Epoch: 2, Runner: true})
	askOld(&protocol.Heartbeat{Instance: "w"})
	r.Disconnect(old)
	equal(t, "claims after the old connection's end", claims(), 0)
	r.pass(time.Minute)
	equal(t, "claims after a silence", claims(), 0)
}
