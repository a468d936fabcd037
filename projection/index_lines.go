package projection

import (
	"container/heap"
	"container/list"
	"slices"
)

// lines holds the ready jobs in a tree, so that no backlog starves anyone else:
//
//	account (owner) -> desk (queue) -> lane (kind) -> line (group) -> jobs
//
// Owners take turns; an owner's queues take turns; within a queue the highest
// priority goes first; at equal priority groups take turns; and within a group,
// or among jobs with none, ready time and then id decide.
type lines struct {
	accounts map[string]*account
	desks    map[string]map[*desk]struct{} // by queue
	groups   map[string]map[*line]struct{} // by groupKey
	grants   map[string]int                // queues granted, by identity
	turn     uint64                        // counts starts
	arrivals uint64                        // counts accounts
	offers   []*lane

	gates    map[*Queue]struct{} // queues whose rate limit is closed
	nextGate Time

	lastClass *Class
	lastLane  *lane
}

type account struct {
	owner string
	// Of owners who have yet to have a turn, the first to arrive goes first.
	turn, arrival uint64
	tally         Tally
	desks         map[string]*desk
	kinds         map[string]*rota
}

// rota has an owner's lanes of one kind.
type rota struct {
	// open lists those with a job that could start, the one served longest ago first.
	open list.List
	// backlogged has those with an accepted job, ready or not.
	backlogged map[*lane]struct{}
	lanes      int
}

type desk struct {
	account *account
	queue   *Queue
	turn    uint64
	tally   Tally
	lanes   map[string]*lane
}

// lane lives as long as it has a retained job.
type lane struct {
	desk     *desk
	kind     string
	rota     *rota
	place    *list.Element // in rota.open, if any line is open
	jobs     int
	accepted int
	offered  bool
	lines    map[string]*line
	open     openLines
}

// line has the ready jobs of one group in one lane. It is open when its first job could start.
type line struct {
	lane  *lane
	group string
	turn  uint64
	ready lazyHeap
	first entry
	at    int // in lane.open, or -1
}

func (x *index) initLines() {
	x.lines = lines{
		accounts: map[string]*account{}, desks: map[string]map[*desk]struct{}{},
		groups: map[string]map[*line]struct{}{}, gates: map[*Queue]struct{}{}, nextGate: Never,
		grants: map[string]int{},
	}
	for _, queue := range x.state.queues {
		x.pace(queue)
		x.regrant(nil, queue.Grants)
	}
}

func (x *index) regrant(before, after []string) {
	for _, identity := range before {
		x.grants[identity]--
	}
	for _, identity := range after {
		x.grants[identity]++
	}
}

func (x *index) laneOf(class *Class) *lane {
	if class == x.lastClass {
		return x.lastLane
	}
	a := x.accounts[class.Owner]
	if a == nil {
		x.arrivals++
		a = &account{owner: class.Owner, arrival: x.arrivals, desks: map[string]*desk{}, kinds: map[string]*rota{}}
		x.accounts[class.Owner] = a
	}
	d := a.desks[class.Queue]
	if d == nil {
		d = &desk{account: a, queue: x.state.queue(class.Queue), lanes: map[string]*lane{}}
		a.desks[class.Queue] = d
		addMember(x.desks, class.Queue, d)
	}
	l := d.lanes[class.Kind]
	if l == nil {
		if a.kinds[class.Kind] == nil {
			a.kinds[class.Kind] = &rota{backlogged: map[*lane]struct{}{}}
		}
		l = &lane{desk: d, kind: class.Kind, rota: a.kinds[class.Kind], lines: map[string]*line{}}
		d.lanes[class.Kind] = l
		l.rota.lanes++
	}
	x.lastClass, x.lastLane = class, l
	return l
}

func addMember[T desk | line](sets map[string]map[*T]struct{}, key string, member *T) {
	if sets[key] == nil {
		sets[key] = map[*T]struct{}{}
	}
	sets[key][member] = struct{}{}
}

func dropMember[T desk | line](sets map[string]map[*T]struct{}, key string, member *T) {
	if delete(sets[key], member); len(sets[key]) == 0 {
		delete(sets, key)
	}
}

func (l *lane) count(before, after *Job) {
	l.desk.tally.move(before, after)
	l.desk.account.tally.move(before, after)
	switch before.Phase {
	case 0:
		l.jobs++
	case Accepted:
		if l.accepted--; l.accepted == 0 {
			delete(l.rota.backlogged, l)
		}
	}
	switch after.Phase {
	case 0:
		l.jobs--
	case Accepted:
		if l.accepted++; l.accepted == 1 {
			l.rota.backlogged[l] = struct{}{}
		}
	}
}

func (x *index) dropIfEmpty(l *lane) {
	if l.jobs > 0 {
		return
	}
	d, a := l.desk, l.desk.account
	x.lastClass = nil
	if l.rota.lanes--; l.rota.lanes == 0 {
		delete(a.kinds, l.kind)
	}
	if delete(d.lanes, l.kind); len(d.lanes) == 0 {
		delete(a.desks, d.queue.Name)
		dropMember(x.desks, d.queue.Name, d)
	}
	if len(a.desks) == 0 {
		delete(x.accounts, a.owner)
	}
}

func (x *index) joinLine(job *Job) {
	l := x.laneOf(job.Class)
	n := l.lines[job.Group]
	if n == nil {
		n = &line{lane: l, group: job.Group, ready: lazyHeap{valid: x.waitsSince}, at: -1}
		l.lines[job.Group] = n
		if job.Group != "" {
			addMember(x.groups, groupKey(job.Class), n)
		}
	}
	if _, _, waiting := n.ready.first(); !waiting {
		n.turn = x.turn // behind those already waiting, so that a stream of new groups starves nobody
	}
	e := inLine(job)
	n.ready.push(e, l.accepted)
	if n.at < 0 || e.before(n.first) {
		x.refresh(n)
	}
	x.offer(l)
}

// leaveLine follows a job that is no longer accepted.
func (x *index) leaveLine(l *lane, job *Job) {
	n := l.lines[job.Group]
	if n == nil {
		return
	}
	if job.Phase == Running {
		x.turn++
		n.turn, l.desk.turn, l.desk.account.turn = x.turn, x.turn, x.turn
		l.goLast()
		if len(l.desk.lanes) > 1 {
			for _, sibling := range l.desk.lanes {
				sibling.goLast()
			}
		}
	}
	x.refresh(n)
}

func (l *lane) goLast() {
	if l.place != nil {
		l.rota.open.MoveToBack(l.place)
	}
}

// refresh opens or closes a line after its first job or its group has changed.
func (x *index) refresh(n *line) {
	l := n.lane
	first, waiting := n.ready.top()
	open := waiting
	if n.first = first; waiting && n.group != "" {
		job, _ := x.state.Job(first.id())
		open = !x.state.GroupFull(job.Class)
	}
	switch {
	case open && n.at < 0:
		heap.Push(&l.open, n)
	case open:
		heap.Fix(&l.open, n.at)
	case n.at >= 0:
		heap.Remove(&l.open, n.at)
	}
	if !waiting && n.group != "" {
		delete(l.lines, n.group)
		dropMember(x.groups, groupKey(&Class{Owner: l.desk.account.owner, Group: n.group}), n)
	}
	switch {
	case len(l.open) > 0 && l.place == nil:
		l.place = l.rota.open.PushBack(l)
		x.offer(l)
	case len(l.open) == 0 && l.place != nil:
		l.rota.open.Remove(l.place)
		l.place = nil
	}
}

func (x *index) refreshGroup(class *Class) {
	members := make([]*line, 0, 4)
	for n := range x.groups[groupKey(class)] {
		members = append(members, n)
	}
	slices.SortFunc(members, func(a, b *line) int { return a.lane.byName(b.lane) })
	for _, n := range members {
		x.refresh(n)
	}
}

// goesBefore orders two open lines of one desk.
func (n *line) goesBefore(other *line) bool {
	if n.first.rank() == other.first.rank() && n.group != other.group && n.turn != other.turn {
		return n.turn < other.turn
	}
	return n.first.before(other.first)
}

// openLines implements heap.Interface.
type openLines []*line

func (h openLines) Len() int           { return len(h) }
func (h openLines) Less(i, j int) bool { return h[i].goesBefore(h[j]) }

func (h openLines) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].at, h[j].at = i, j
}

func (h *openLines) Push(value any) {
	n, _ := value.(*line)
	n.at, *h = len(*h), append(*h, n)
}

func (h *openLines) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	n.at, (*h)[last], *h = -1, nil, (*h)[:last]
	return n
}
