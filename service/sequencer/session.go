package sequencer

import (
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Bounds on what one identity's workers may have the service remember.
const (
	maxSessions  = 20_000
	maxInterests = 100_000
)

// session is what the service knows of a worker instance. None of it is logged but its interests.
type session struct {
	// Worker has no Identity until the instance is heard from after a restart.
	projection.Worker
	epoch uint64
	pid   int
	peer  *Peer
	// heard is when the worker stops counting as connected, unless it is heard from again.
	heard projection.Time
	// held has the running attempts, and the lost ones that could still resume.
	held      map[uint64]lease
	canceled  map[uint64]struct{} // those in held that have a cancel requested
	claims    []*claim            // that are parked
	heartbeat *parked
	interests []projection.Interest
}

type lease struct {
	attempt uint32
	// ends is Never for an attempt that is lost already.
	ends projection.Time
}

type sessions struct {
	byInstance map[uint64]*session
	interested map[projection.Interest]int
	usage      map[string]*usage // by identity
	progress   map[uint64]protocol.Progress
	nextSweep  projection.Time
}

type usage struct{ sessions, interests, parkedBytes int }

func (s *sessions) usageOf(identity string) *usage {
	if s.usage[identity] == nil {
		s.usage[identity] = new(usage)
	}
	return s.usage[identity]
}

func (s *sessions) init() {
	*s = sessions{
		byInstance: map[uint64]*session{}, interested: map[projection.Interest]int{}, usage: map[string]*usage{},
		progress: map[uint64]protocol.Progress{}, nextSweep: projection.Never,
	}
}

// instanceOf binds a worker's own name for itself to its identity, so that nobody else can speak for it.
func instanceOf(identity, name string) uint64 {
	var room [64]byte
	return max(xxhash.Sum64(append(append(append(room[:0], identity...), 0), name...)), 1)
}

func (s *Sequencer) session(instance uint64) *session {
	worker := s.byInstance[instance]
	if worker == nil {
		worker = &session{Worker: projection.Worker{Instance: instance}, held: map[uint64]lease{}, canceled: map[uint64]struct{}{}}
		s.byInstance[instance] = worker
	}
	return worker
}

// hear returns the session of the worker that a peer speaks for.
func (s *Sequencer) hear(peer *Peer, name string) (*session, error) {
	instance := instanceOf(peer.Identity, name)
	worker := s.byInstance[instance]
	if worker == nil || worker.Identity == "" {
		used := s.usageOf(peer.Identity)
		if used.sessions >= maxSessions && worker == nil {
			return nil, protocol.Errorf(protocol.Unavailable, "an identity may have %d worker instances at a time", maxSessions)
		}
		used.sessions++
		worker = s.session(instance)
		worker.Identity, worker.Name = peer.Identity, name
	}
	if worker.Identity != peer.Identity {
		return nil, protocol.Errorf(protocol.Forbidden, "that worker instance is another identity's")
	}
	// A request that comes late, on a connection that the worker has left, must not tie it to that one again.
	if !worker.connected() {
		worker.bind(peer)
	}
	worker.heard = s.now.Add(s.options.Lease)
	s.nextSweep = min(s.nextSweep, worker.heard)
	return worker, nil
}

// connected reports whether the worker has a connection whose end will be noticed.
func (w *session) connected() bool { return w.peer != nil && !w.peer.gone && !w.peer.Brief }

func (w *session) bind(peer *Peer) {
	if w.peer != nil {
		delete(w.peer.sessions, w)
	}
	if peer.sessions == nil {
		peer.sessions = map[*session]struct{}{}
	}
	w.peer, peer.sessions[w] = peer, struct{}{}
}

// leave notes that a worker is no longer connected. Its leases run on.
func (s *Sequencer) leave(worker *session) {
	for len(worker.claims) > 0 {
		s.finish(&worker.claims[0].parked)
	}
	s.setInterests(worker, nil, nil)
	worker.heard = 0
	// A runner that was only held up will not attach again, and must still keep to the slots.
	if len(worker.held) > 0 || worker.Runner && worker.connected() {
		return
	}
	if worker.heartbeat != nil {
		s.finish(worker.heartbeat)
	}
	delete(s.byInstance, worker.Instance)
	if worker.peer != nil {
		delete(worker.peer.sessions, worker)
	}
	if used := s.usage[worker.Identity]; used != nil {
		used.sessions--
	}
}

// setInterests notes what a worker asks for, and logs each interest that comes or goes with that.
func (s *Sequencer) setInterests(worker *session, kinds, queues []string) {
	if slices.Equal(kinds, worker.Kinds) && slices.Equal(queues, worker.Queues) {
		return
	}
	before, used := worker.interests, s.usage[worker.Identity]
	worker.Kinds, worker.Queues, worker.interests = slices.Clone(kinds), slices.Clone(queues), nil
	if len(queues) == 0 {
		queues = []string{""}
	}
	for _, kind := range kinds {
		for _, queue := range queues {
			interest := projection.Interest{Kind: kind, Queue: queue, Taker: worker.Taker}
			if s.interested[interest] == 0 {
				if used.interests >= maxInterests {
					continue // the worker still gets its jobs; only their reasons are the poorer
				}
				used.interests++
				s.emit(&projection.WorkersChanged{Interest: interest, Present: true})
			}
			s.interested[interest]++
			worker.interests = append(worker.interests, interest)
		}
	}
	for _, interest := range before {
		if s.interested[interest]--; s.interested[interest] == 0 {
			delete(s.interested, interest)
			used.interests--
			s.emit(&projection.WorkersChanged{Interest: interest})
		}
	}
}

// sortedKeys keeps the order of events from depending on that of a map.
func sortedKeys[V lease | *session | struct{}](m map[uint64]V) []uint64 {
	return slices.Sorted(maps.Keys(m))
}
