package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

const (
	queuesShown = 50
	jobsShown   = 5
)

type overviewReply struct {
	Window window `json:"window"`
	// Chart, Jobs, Running and Unknown are of the chosen queue, or of all.
	Chart   *chart          `json:"chart"`
	Jobs    protocol.Counts `json:"jobs"`
	Running []row           `json:"running"`
	Unknown []row           `json:"unknown"`
	// Queues has the deepest, by name, and MoreQueues counts the rest.
	Queues     []queueRow `json:"queues"`
	MoreQueues int        `json:"more_queues"`
}

type queueRow struct {
	protocol.Queue
	Chart *chart `json:"chart"`
}

func overview(m *moment, r *http.Request) (*overviewReply, error) {
	n := numbers{r: r}
	chosen, seconds := r.FormValue("queue"), int64(cmp.Or(n.get("span", 31), 3600))
	listed, err := ask[protocol.Queues](m, &protocol.ListQueues{})
	if err = cmp.Or(n.err, err); err != nil {
		return nil, err
	}
	reply := &overviewReply{Window: m.history.window(m.time, seconds), Queues: []queueRow{}}
	reply.Chart = m.history.chart(chosen, reply.Window)
	for _, queue := range listed.Queues {
		if chosen == allQueues || chosen == queue.Name {
			addCounts(&reply.Jobs, queue.Jobs)
		}
	}
	for _, queue := range deepest(listed.Queues) {
		reply.Queues = append(reply.Queues, queueRow{queue, m.history.chart(queue.Name, reply.Window)})
	}
	reply.MoreQueues = len(listed.Queues) - len(reply.Queues)

	some := func(state protocol.State, count int) (rows []row) {
		if count > 0 && err == nil { // else the whole table would be searched in vain
			rows, _, err = list(m, &protocol.List{Filter: protocol.Filter{States: []protocol.State{state}, Queue: chosen}, Limit: min(count, jobsShown)})
		}
		return rows
	}
	reply.Running, reply.Unknown = some(protocol.Running, reply.Jobs.Running), some(protocol.Unknown, reply.Jobs.Unknown)
	if err != nil && errors.Is(named(err), protocol.Damaged) {
		err = nil // the counts stand without the jobs' text, and the frame tells of the damage
	}
	return reply, err
}

func deepest(queues []protocol.Queue) []protocol.Queue {
	slices.SortStableFunc(queues, func(a, b protocol.Queue) int {
		return cmp.Or(b.Jobs.Unknown-a.Jobs.Unknown, unfinished(b.Jobs)-unfinished(a.Jobs))
	})
	queues = queues[:min(len(queues), queuesShown)]
	slices.SortFunc(queues, func(a, b protocol.Queue) int { return strings.Compare(a.Name, b.Name) })
	return queues
}

func addCounts(sum *protocol.Counts, n protocol.Counts) {
	sum.Accepted += n.Accepted
	sum.Running += n.Running
	sum.Unknown += n.Unknown
	sum.Succeeded += n.Succeeded
	sum.Failed += n.Failed
	sum.Canceled += n.Canceled
	sum.Expired += n.Expired
}

type scheduleRow struct {
	protocol.Schedule
	Command string `json:"command,omitempty"`
	User    string `json:"user"`
}

func schedules(m *moment, _ *http.Request) ([]scheduleRow, error) {
	listed, err := ask[protocol.Schedules](m, &protocol.ListSchedules{})
	rows := []scheduleRow{}
	for _, schedule := range listed.Schedules {
		command := clip(human.Argv(schedule.Argv), rowText)
		schedule.Argv = nil
		rows = append(rows, scheduleRow{schedule, command, human.User(schedule.Owner)})
	}
	return rows, err
}
