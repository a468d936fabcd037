package httpapi

import (
	"net/http"
	"unicode/utf8"

	"github.com/stint/stint/service/protocol"
)

func (x *exchange) instance() string { return x.request.PathValue("instance") }

func attach(x *exchange) error {
	body := decode[struct {
		Epoch uint64  `json:"epoch"`
		Held  holding `json:"held"`
		Name  string  `json:"name"`
	}](x)
	// Left out by a slip, the list would hand back attempts that are running.
	if body.Epoch == 0 || body.Held == nil {
		x.fail(invalid("an attach needs an epoch from 1, and held: the list of attempts that the worker has, even if empty"))
	}
	return sendNotices(x, &protocol.Attach{Instance: x.instance(), Epoch: body.Epoch, Held: body.Held, Name: body.Name})
}

func heartbeat(x *exchange) error {
	body := decode[struct {
		Held holding `json:"held"`
	}](x)
	return sendNotices(x, &protocol.Heartbeat{Instance: x.instance(), Held: body.Held, Within: x.duration("within")})
}

func sendNotices(x *exchange, request protocol.Request) error {
	notices, err := ask[*protocol.Notices](x, request)
	if err == nil {
		x.send(http.StatusOK, struct {
			Stop  []protocol.Notice `json:"stop"`
			Lease float64           `json:"lease_seconds"`
		}{orEmpty(notices.Stop), notices.Lease.Seconds()})
	}
	return err
}

// wanted is a claim.
type wanted struct {
	Epoch  uint64        `json:"epoch"`
	Kinds  batch[string] `json:"kinds"`
	Queues batch[string] `json:"queues"`
	// Max is 1 if it is left out.
	Max *int `json:"max"`
}

func (w *wanted) addTo(request *protocol.Work) {
	request.Epoch, request.Kinds, request.Queues, request.Max = w.Epoch, w.Kinds, w.Queues, 1
	if w.Max != nil {
		request.Max = *w.Max
	}
}

func claim(x *exchange) error {
	request := protocol.Work{Instance: x.instance(), Within: x.duration("within")}
	body := decode[wanted](x)
	body.addTo(&request)
	return sendAssigned(x, &request)
}

// ending is a report.
type ending struct {
	ID           uint64           `json:"id"`
	Attempt      uint32           `json:"attempt"`
	Outcome      protocol.Outcome `json:"outcome"`
	Result       *string          `json:"result"`
	ResultBase64 []byte           `json:"result_base64"`
	Reason       string           `json:"reason"`
	ExitCode     *int             `json:"exit_code"`
}

func report(x *exchange) error {
	body := decode[struct {
		Reports batch[ending] `json:"reports"`
		Claim   *wanted       `json:"claim"`
	}](x)
	if x.malformed != nil {
		return x.malformed
	}
	request := protocol.Work{Instance: x.instance(), Reports: make([]protocol.Report, len(body.Reports))}
	if body.Claim != nil {
		body.Claim.addTo(&request)
	}
	for i, e := range body.Reports {
		r := &request.Reports[i]
		*r = protocol.Report{ID: e.ID, Attempt: e.Attempt, Outcome: e.Outcome, Result: e.ResultBase64, Reason: e.Reason, ExitCode: e.ExitCode}
		if e.Result != nil {
			if r.Result = []byte(*e.Result); e.ResultBase64 != nil {
				return invalid("the report of job %d has both result and result_base64", e.ID)
			}
		}
		if err := x.api.server.SumOutput(x.actor, request.Instance, r); err != nil {
			return err
		}
	}
	return sendAssigned(x, &request)
}

// assignment has Payload when that is UTF-8, and PayloadBase64 when it is not. A command has Command instead.
type assignment struct {
	ID            uint64   `json:"id"`
	Attempt       uint32   `json:"attempt"`
	Kind          string   `json:"kind"`
	Queue         string   `json:"queue"`
	Owner         string   `json:"owner"`
	Key           string   `json:"key"`
	Label         string   `json:"label,omitempty"`
	Payload       *string  `json:"payload,omitempty"`
	PayloadBase64 []byte   `json:"payload_base64,omitempty"`
	Command       *command `json:"command,omitempty"`
	Idempotent    bool     `json:"idempotent"`
	Timeout       float64  `json:"timeout_seconds,omitempty"`
	Deadline      float64  `json:"deadline_seconds,omitempty"`
	After         []uint64 `json:"after,omitempty"`
}

type command struct {
	Argv      []string `json:"argv"`
	Dir       string   `json:"dir"`
	Env       []string `json:"env"`
	Stdin     []byte   `json:"stdin_base64,omitempty"`
	Umask     uint32   `json:"umask"`
	MaxMemory int64    `json:"max_memory,omitempty"`
}

func newAssignment(a *protocol.Assignment) assignment {
	shown := assignment{
		ID: a.ID, Attempt: a.Attempt, Kind: a.Kind, Queue: a.Queue, Owner: a.Owner, Key: a.Key, Label: a.Label,
		Idempotent: a.Idempotent, Timeout: a.Timeout.Seconds(), Deadline: a.Deadline.Seconds(), After: a.After,
	}
	switch {
	case a.Kind == protocol.KindCommand:
		c, _ := protocol.ParseCommand(a.Payload) // it was checked before it was accepted
		shown.Command = &command{Argv: c.Argv, Dir: c.Dir, Env: orEmpty(c.Env), Stdin: c.Stdin, Umask: 0o022, MaxMemory: a.MaxMemory}
		if inherited := a.Environment; inherited != nil {
			shown.Command.Env, shown.Command.Umask = orEmpty(append(inherited.Vars, c.Env...)), inherited.Umask
		}
	case utf8.Valid(a.Payload):
		shown.Payload = new(string(a.Payload))
	default:
		shown.PayloadBase64 = a.Payload
	}
	return shown
}

func sendAssigned(x *exchange, request *protocol.Work) error {
	reply, err := ask[*protocol.Assigned](x, request)
	if err != nil {
		return err
	}
	jobs := make([]assignment, len(reply.Jobs))
	for i := range jobs {
		jobs[i] = newAssignment(&reply.Jobs[i])
	}
	x.send(http.StatusOK, struct {
		Reports []any         `json:"reports,omitempty"`
		Jobs    []assignment  `json:"jobs"`
		Idle    protocol.Idle `json:"idle,omitempty"`
	}{x.outcomes(reply.Reports), jobs, reply.Idle})
	return nil
}

func progress(x *exchange) error {
	body := decode[struct {
		Attempt uint32 `json:"attempt"`
		protocol.Progress
	}](x)
	return relay(x, &protocol.SetProgress{ID: x.id(), Attempt: body.Attempt, Progress: body.Progress})
}
