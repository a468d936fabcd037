package projection

// Apply folds one event into the state. It keeps nothing of the event's memory.
// An event that cannot follow the state is refused, and nothing changes.
func (s *State) Apply(e Event) error {
	if e.Seq != s.Seq+1 {
		return refuse(Illegal, "event %d cannot follow event %d", e.Seq, s.Seq)
	}
	if err := s.reach(e.Time); err != nil {
		return err
	}
	if err := e.Body.apply(s, e.Seq, e.Time); err != nil {
		return refuse(Illegal, "event %d (%s): %v", e.Seq, e.Body.Type(), err)
	}
	s.Seq, s.Time = e.Seq, e.Time
	return nil
}

// reach refuses a time that goes back, and otherwise lets the index catch up with it.
func (s *State) reach(now Time) error {
	if now < s.Time {
		return refuse(ClockReversed, "time %d is before that of event %d, %d", now, s.Seq, s.Time)
	}
	if s.index != nil {
		s.index.advance(now)
	}
	return nil
}

// change is the one way that a job is added, changed or removed. A Phase of 0 is an absent job.
func (s *State) change(before, after *Job) {
	if after.Phase == 0 {
		s.jobs.remove(after.ID)
	} else {
		s.jobs.store(after)
	}
	if before.Phase != after.Phase {
		s.count(before, after)
		if s.index != nil {
			s.index.move(before, after)
		}
	}
}

func (s *State) count(before, after *Job) {
	s.total.move(before, after)
	s.queue(after.Queue).Tally.move(before, after)
	if after.Group == "" {
		return
	}
	was := s.Occupancy(after.Class)
	is := was
	is.add(before.Phase, -1)
	is.add(after.Phase, 1)
	switch is {
	case was:
	case Occupancy{}:
		s.occupied.Delete(groupKey(after.Class))
	default:
		s.occupied.Set(groupKey(after.Class), is)
	}
}

// queue returns the named queue, making it if need be.
func (s *State) queue(name string) *Queue {
	if s.lastQueue == nil || s.lastQueue.Name != name {
		if s.lastQueue = s.queues[name]; s.lastQueue == nil {
			s.lastQueue = &Queue{Name: name}
			s.queues[name] = s.lastQueue
		}
	}
	return s.lastQueue
}

// intern returns a shared copy of class. The map is only a cache: pages keep classes alive.
func (s *State) intern(class *Class) *Class {
	const cached = 1 << 14
	if s.lastClass != nil && *s.lastClass == *class {
		return s.lastClass
	}
	if s.lastClass = s.classes[*class]; s.lastClass == nil {
		if s.classes == nil || len(s.classes) >= cached {
			s.classes = map[Class]*Class{}
		}
		own := *class
		s.lastClass, s.classes[own] = &own, &own
	}
	return s.lastClass
}
