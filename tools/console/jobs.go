package console

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

const (
	pageRows = 50
	// rowText and pageText bound a command in a table and on its own page.
	rowText, pageText = 300, 16 << 10
	parentsShown      = 24
)

// row is a job as the page shows it, of a bounded size.
type row struct {
	protocol.Job
	Command string `json:"command,omitempty"`
	User    string `json:"user"`
	// Parents counts the jobs that it waits for. After has only the first.
	Parents int `json:"parents,omitempty"`
}

func newRow(job *protocol.Job, textLimit int) row {
	r := row{Job: *job, Command: clip(human.Argv(job.Argv), textLimit), User: human.User(job.Owner), Parents: len(job.After)}
	r.Argv, r.After = nil, job.After[:min(len(job.After), parentsShown)]
	return r
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// list returns a page of jobs, with the progress of those that are running.
func list(m *moment, request *protocol.List) (rows []row, next uint64, err error) {
	page, err := ask[protocol.Page](m, request)
	rows = make([]row, len(page.Jobs))
	var asking sync.WaitGroup
	for i := range page.Jobs {
		if rows[i] = newRow(&page.Jobs[i], rowText); m.service != nil && rows[i].State == protocol.Running {
			asking.Go(func() {
				shown, _ := m.service.Show(m.ctx, rows[i].ID) // the row stands without it
				rows[i].Progress = shown.Progress
			})
		}
	}
	asking.Wait()
	return rows, page.Next, err
}

type jobsReply struct {
	Jobs []row  `json:"jobs"`
	Next uint64 `json:"next,omitempty"`
}

func jobs(m *moment, r *http.Request) (reply jobsReply, err error) {
	n := numbers{r: r}
	field := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	request := &protocol.List{From: n.get("from", 64), Limit: pageRows, Newest: true, Filter: protocol.Filter{
		Queue: field("queue"), Kind: field("kind"), Label: r.FormValue("label"), Group: r.FormValue("group"),
	}}
	if state := field("state"); state != "" {
		request.Filter.States = []protocol.State{protocol.State(state)}
	}
	if owner := field("owner"); owner != "" {
		if request.Filter.Owner, err = human.ParseIdentity(owner); err != nil {
			return reply, protocol.AsError(err, protocol.Invalid)
		}
	}
	if n.err != nil {
		return reply, n.err
	}
	reply.Jobs, reply.Next, err = list(m, request)
	return reply, err
}

type jobReply struct {
	Job   row    `json:"job"`
	Story *story `json:"story"`
	// Parents has the state of each job in After, or none for one that has been forgotten.
	Parents []protocol.State `json:"parents"`
	// HeldBy lists unknown jobs that keep a place in a waiting job's group.
	HeldBy []uint64 `json:"held_by,omitempty"`
	Result *string  `json:"result,omitempty"`
}

func job(m *moment, r *http.Request) (*jobReply, error) {
	n := numbers{r: r}
	shown, err := ask[protocol.Job](m, &protocol.Show{ID: n.get("id", 64)})
	if err = cmp.Or(n.err, err); err != nil {
		return nil, err
	}
	reply := &jobReply{Job: newRow(shown, pageText)}
	reply.Parents = make([]protocol.State, len(reply.Job.After))
	var asking sync.WaitGroup
	for i, id := range reply.Job.After {
		asking.Go(func() {
			parent, _ := ask[protocol.Job](m, &protocol.Show{ID: id}) // it may have been forgotten
			reply.Parents[i] = parent.State
		})
	}
	asking.Wait()

	switch {
	case shown.State == protocol.Accepted && shown.Group != "":
		var held *protocol.Page
		held, err = ask[protocol.Page](m, &protocol.List{IDsOnly: true, Limit: jobsShown, Filter: protocol.Filter{
			States: []protocol.State{protocol.Unknown}, Owner: shown.Owner, Group: shown.Group,
		}})
		reply.HeldBy = held.IDs
	case shown.State == protocol.Succeeded && shown.ResultSize > 0:
		var result *protocol.Result
		result, err = ask[protocol.Result](m, &protocol.GetResult{ID: shown.ID})
		reply.Result = new(clip(string(result.Data), pageText))
	}
	if err == nil {
		reply.Story, err = tell(m, shown)
	}
	return reply, err
}
