package projection

// Worker is one worker instance, and what it asks for.
type Worker struct {
	Taker
	// Instance is never 0.
	Instance uint64
	Name     string
	// Queues is empty for all.
	Kinds, Queues []string
}

// Idle says why a claim gets nothing.
type Idle string

// The reasons.
const (
	IdleEmpty   Idle = "empty"
	IdleWaiting Idle = "waiting"
	IdleStopped Idle = "stopped"
)

// DecideClaim returns Started for the worker's next job, or nil if it has none.
// If that job's deadline has passed it returns DeadlinePassed: apply it and ask again.
func (s *State) DecideClaim(now Time, worker *Worker) (Body, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	best := s.index.nextLane(worker)
	if best == nil {
		return nil, nil
	}
	job, _ := s.Job(best.open[0].first.id())
	if job.pastDeadline(now) {
		return &DeadlinePassed{job.link()}, nil
	}
	return &Started{Link: job.link(), Attempt: job.Attempt + 1, Instance: worker.Instance, Worker: worker.Name, OnSlot: worker.Runner}, nil
}

// FirstInTurn returns the position of the worker whose next job should start first, or -1 if none has one.
func (s *State) FirstInTurn(workers []*Worker) int {
	first, best := -1, (*lane)(nil)
	for i, worker := range workers {
		if l := s.index.nextLane(worker); l != nil && (best == nil || l.goesBefore(best)) {
			first, best = i, l
		}
	}
	return first
}

func (x *index) nextLane(worker *Worker) (best *lane) {
	consider := func(l *lane) (more bool) {
		if !x.startable(l) || !worker.MayTake(l.desk.account.owner, l.desk.queue, l.kind) {
			return true
		}
		if best == nil || l.goesBefore(best) {
			best = l
		}
		return false
	}
	if len(worker.Queues) > 0 {
		x.namedLanes(worker, func(l *lane) { consider(l) })
		return best
	}
	x.rotas(worker, func(r *rota) {
		for place := r.open.Front(); place != nil; place = place.Next() {
			if l, _ := place.Value.(*lane); !consider(l) {
				return
			}
		}
	})
	if best != nil { // the turn is that queue's, and a job of another kind may come first in it
		best.desk.lanesOf(worker, func(l *lane) { consider(l) })
	}
	return best
}

func (d *desk) lanesOf(worker *Worker, visit func(*lane)) {
	for _, kind := range worker.Kinds {
		if l := d.lanes[kind]; l != nil {
			visit(l)
		}
	}
}

// namedLanes visits the lanes of the worker's queues and kinds that it might be allowed.
func (x *index) namedLanes(worker *Worker, visit func(*lane)) {
	own := x.accounts[worker.Identity]
	for _, name := range worker.Queues {
		if queue := x.state.queues[name]; queue != nil && (worker.Steward || queue.Granted(worker.Identity)) {
			for d := range x.desks[name] {
				d.lanesOf(worker, visit)
			}
		} else if own != nil && own.desks[name] != nil {
			own.desks[name].lanesOf(worker, visit)
		}
	}
}

// rotas visits the rotas of the worker's kinds that might have a lane for it.
func (x *index) rotas(worker *Worker, visit func(*rota)) {
	rotasOf := func(a *account) {
		for _, kind := range worker.Kinds {
			if r := a.kinds[kind]; r != nil && (a.owner == worker.Identity || kind != KindCommand) {
				visit(r)
			}
		}
	}
	if worker.Steward || x.grants[worker.Identity] > 0 {
		for _, a := range x.accounts {
			rotasOf(a)
		}
	} else if own := x.accounts[worker.Identity]; own != nil {
		rotasOf(own)
	}
}

// goesBefore orders two lanes that have an open line.
func (l *lane) goesBefore(other *lane) bool {
	mine, theirs := l.desk, other.desk
	switch {
	case mine.account.turn != theirs.account.turn:
		return mine.account.turn < theirs.account.turn
	case mine.account != theirs.account:
		return mine.account.arrival < theirs.account.arrival
	case mine.turn != theirs.turn:
		return mine.turn < theirs.turn
	case len(l.open) == 0 || len(other.open) == 0:
		return len(l.open) > 0
	}
	return l.open[0].goesBefore(other.open[0])
}

// WhyIdle says why DecideClaim has nothing for the worker.
func (s *State) WhyIdle(worker *Worker) Idle {
	x, idle := s.index, IdleEmpty
	weigh := func(l *lane) {
		switch {
		case l.accepted == 0 || !worker.MayTake(l.desk.account.owner, l.desk.queue, l.kind):
		case !s.QueuePaused(l.desk.queue):
			idle = IdleWaiting
		case idle == IdleEmpty:
			idle = IdleStopped
		}
	}
	if len(worker.Queues) == 0 {
		x.rotas(worker, func(r *rota) {
			for l := range r.backlogged {
				if weigh(l); idle == IdleWaiting {
					return
				}
			}
		})
		return idle
	}
	x.namedLanes(worker, weigh)
	for _, name := range worker.Queues {
		if queue, _ := s.Queue(name); !s.QueuePaused(&queue) {
			return idle
		}
	}
	return IdleStopped
}
