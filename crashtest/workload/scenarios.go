package workload

import (
	"os"
	"strings"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// The queues of the library's worker. Each but the first has a limit.
const (
	mainQueue  = "main"
	smallQueue = "small"
	pacedQueue = "paced"
	// shelf holds jobs that nobody takes. They are canceled in the end.
	shelf = "shelf"
)

var sharedQueues = []string{mainQueue, smallQueue, pacedQueue}

var scenarios = []func(*actor){
	(*actor).batch, (*actor).batch, (*actor).resubmit, (*actor).pipeline, (*actor).orphanAndRetry, (*actor).grouped,
	(*actor).waitForRoom, (*actor).paced, (*actor).expire, (*actor).tuneQueue, (*actor).schedule, (*actor).environment,
	(*actor).command, (*actor).watch, (*actor).cancelAgainstSuccess, (*actor).oldReport, (*actor).reportAgainstLease,
}

// scenarioFor names a quick way to each event type that time or any scenario does not soon bring.
var scenarioFor = map[string]func(*actor){
	"environment_stored": (*actor).environment,
	"submitted":          (*actor).resubmit,
	"started":            (*actor).cancelAgainstSuccess,
	"ended":              (*actor).cancelAgainstSuccess,
	"resumed":            (*actor).comeBack,
	"cancel_requested":   (*actor).cancelAgainstSuccess,
	"deadline_passed":    (*actor).expire,
	"orphaned":           (*actor).orphanAndRetry,
	"report_refused":     (*actor).oldReport,
	"queue_set":          (*actor).tuneQueue,
	"workers_changed":    (*actor).cancelAgainstSuccess,
	"schedule_added":     (*actor).schedule,
	"schedule_changed":   (*actor).schedule,
}

// anchor is the one old job that stays, so that its body must be packed and its key snapshotted.
var anchor = client.Spec{Key: "anchor", Queue: shelf, Kind: kindTask, Payload: []byte(succeeds)}

func (a *actor) setUp() {
	a.setQueue(protocol.SetQueue{Name: smallQueue, Capacity: new(3), Concurrency: new(2)})
	a.setQueue(protocol.SetQueue{Name: pacedQueue, Rate: new(80)})
	for _, missed := range []protocol.Missed{protocol.MissedOnce, protocol.MissedAll, protocol.MissedSkip} {
		a.addSchedule(string(missed), missed)
		a.sleep(30 * time.Millisecond) // so that the three tick in turn
	}
}

func (a *actor) tearDown() {
	schedules, _ := a.client.Schedules(a.ctx)
	for _, schedule := range schedules {
		_ = a.client.ChangeSchedule(a.ctx, schedule.Name, protocol.ScheduleRemove)
	}
	for _, queue := range sharedQueues {
		a.setQueue(protocol.SetQueue{Name: queue, Paused: new(false), Rate: new(0)})
	}
}

func (a *actor) cancelUnrunnable() {
	for job, err := range a.client.List(a.ctx, client.Filter{Queue: shelf, States: []protocol.State{protocol.Accepted}}) {
		if err == nil {
			a.cancel(job.ID)
		}
	}
}

// checkRecovery asks a service that has just started for all that it holds, and for the oldest key.
func (a *actor) checkRecovery() {
	_ = a.client.Call(a.ctx, &protocol.List{}, new(protocol.Page))
	a.submit(anchor)
}

func (a *actor) setQueue(change protocol.SetQueue) { _, _ = a.client.SetQueue(a.ctx, change) }
func (a *actor) cancel(id uint64)                  { _, _ = a.client.Cancel(a.ctx, id) }

// submit returns 0 for a job that was refused.
func (a *actor) submit(job client.Spec) uint64 {
	answer, _ := a.client.Submit(a.ctx, job)
	return answer.ID
}

func (a *actor) task(queue string) client.Spec {
	key := a.name("key")
	padding := strings.Repeat("x", a.IntN(1+a.IntN(900)))
	return client.Spec{
		Key: key, Queue: queue, Kind: kindTask, Payload: []byte(behaviours[a.IntN(len(behaviours))] + " " + key + padding),
		Idempotent: a.chance(3), Attempts: 1 + a.IntN(3), RetryDelay: a.upTo(5 * time.Millisecond), Priority: a.IntN(3),
	}
}

func (a *actor) batch() {
	jobs := make([]client.Spec, 1+a.IntN(4))
	for i := range jobs {
		if jobs[i] = a.task(mainQueue); a.chance(4) {
			jobs[i].Key, jobs[i].Delay = "", a.upTo(10*time.Millisecond)
		}
	}
	_, _ = a.client.SubmitBatch(a.ctx, jobs)
}

func (a *actor) resubmit() {
	job := a.task(mainQueue)
	a.submit(job)
	a.submit(job)
	job.Payload = []byte(succeeds + " under a key that is taken")
	a.submit(job)
}

func (a *actor) pipeline() {
	first, second, last := a.task(mainQueue), a.task(mainQueue), a.task(mainQueue)
	second.AfterKeys, last.AfterKeys = []string{first.Key}, []string{first.Key, second.Key}
	answers, _ := a.client.SubmitBatch(a.ctx, []client.Spec{first, second, last})
	_, _ = a.client.Poll(a.ctx, []uint64{answers[0].ID}, 20*time.Millisecond)
	_, _ = a.client.Retry(a.ctx, answers[a.IntN(2)].ID)
}

func (a *actor) orphanAndRetry() {
	parent, child, grandchild := a.task(mainQueue), a.task(mainQueue), a.task(mainQueue)
	parent.Delay, child.AfterKeys, grandchild.AfterKeys = time.Second, []string{parent.Key}, []string{child.Key}
	answers, _ := a.client.SubmitBatch(a.ctx, []client.Spec{parent, child, grandchild})
	a.cancel(answers[0].ID)
	for range 2 {
		_, _ = a.client.Retry(a.ctx, answers[0].ID)
	}
}

func (a *actor) grouped() {
	jobs := []client.Spec{a.task(mainQueue), a.task(mainQueue), a.task(mainQueue)}
	limit := 1 + a.IntN(2)
	for i := range jobs {
		jobs[i].Group, jobs[i].GroupLimit = strings.Repeat("g", limit), limit
	}
	_, _ = a.client.SubmitBatch(a.ctx, jobs)
}

func (a *actor) waitForRoom() {
	request := protocol.Submit{WaitForRoom: a.upTo(20 * time.Millisecond)}
	for range 4 {
		request.Jobs = append(request.Jobs, a.task(smallQueue))
	}
	_ = a.client.Call(a.ctx, &request, new(protocol.Answers))
}

func (a *actor) paced() {
	_, _ = a.client.SubmitBatch(a.ctx, []client.Spec{a.task(pacedQueue), a.task(pacedQueue)})
}

func (a *actor) expire() {
	job := a.task([]string{mainQueue, shelf, shelf}[a.IntN(3)])
	job.Deadline = a.upTo(3 * time.Millisecond)
	a.submit(job)
}

func (a *actor) tuneQueue() {
	a.setQueue(protocol.SetQueue{Name: smallQueue, Paused: new(true), Concurrency: new(1 + a.IntN(2))})
	a.submit(a.task(smallQueue))
	a.setQueue(protocol.SetQueue{Name: smallQueue, Paused: new(false)})
}

func (a *actor) addSchedule(name string, missed protocol.Missed) {
	job := client.Spec{Queue: mainQueue, Kind: kindTask, Payload: []byte(dawdles + " " + name)}
	_, _ = a.client.AddSchedule(a.ctx, protocol.AddSchedule{Name: name, Every: 100 * time.Millisecond, Missed: missed, Job: job})
}

func (a *actor) schedule() {
	name := a.name("schedule")
	a.addSchedule(name, protocol.MissedOnce)
	for _, action := range []protocol.ScheduleAction{protocol.SchedulePause, protocol.ScheduleResume, protocol.ScheduleRemove} {
		_ = a.client.ChangeSchedule(a.ctx, name, action)
	}
}

func (a *actor) submitCommand(queue string, delay time.Duration) uint64 {
	command := protocol.Command{Argv: []string{"sh", "-c", commandScript, a.ledger.file.Name()}, Dir: a.options.Home}
	request := protocol.Submit{
		Jobs:        []client.Spec{{Key: a.name("key"), Queue: queue, Kind: protocol.KindCommand, Payload: command.Payload(), Delay: delay}},
		Environment: &protocol.Environment{Vars: []string{"PATH=" + os.Getenv("PATH"), "ROUND=" + a.name("round")}},
	}
	var reply protocol.Answers
	if a.client.Call(a.ctx, &request, &reply) != nil {
		return 0
	}
	return reply.Jobs[0].ID
}

// environment stores one, for a command that never runs.
func (a *actor) environment() { a.cancel(a.submitCommand(shelf, time.Hour)) }

func (a *actor) command() {
	if a.options.Commands {
		a.submitCommand("runner", 0)
		a.submit(client.Spec{Key: a.name("key"), Queue: "runner", Kind: protocol.KindDouble, Payload: []byte("21")})
	}
}

// watch follows a job through the queries, and may cancel it on the way.
func (a *actor) watch() {
	id := a.submit(a.task(mainQueue))
	a.sleep(a.upTo(3 * time.Millisecond))
	if _, _ = a.client.Show(a.ctx, id); a.chance(2) {
		a.cancel(id)
	}
	_, _ = a.client.Poll(a.ctx, []uint64{id}, 20*time.Millisecond)
	_, _ = a.client.Result(a.ctx, id)
}
