package httpapi

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

// idempotencyKey returns the header's key, which may be bare or a quoted string.
func (x *exchange) idempotencyKey() string {
	values := x.request.Header.Values("Idempotency-Key")
	if len(values) == 0 {
		return ""
	}
	key := values[0]
	if unquoted, err := strconv.Unquote(key); err == nil && strings.HasPrefix(key, `"`) {
		key = unquoted
	}
	if key == "" || len(values) > 1 {
		x.fail(invalid("Idempotency-Key must be given once, and not be empty"))
	}
	return key
}

func submit(x *exchange) error {
	key := x.idempotencyKey()
	job, refusal := jobfile.Parse(x.jsonBody(), jobfile.Job{Policy: protocol.Spec{Key: key}})
	if refusal != nil {
		x.fail(refusal)
	} else if key != "" && job.Key != key {
		x.fail(invalid("the job's key and the Idempotency-Key header differ"))
	}
	answers := []protocol.Answer{{}}
	if err := x.offer([]protocol.Spec{job}, answers, key); err != nil {
		return err
	}
	if answer := &answers[0]; answer.Err != nil {
		p := x.problem(answer.Err)
		p.Key = answer.Key
		x.sendProblem(p)
	} else {
		x.sendNewJob(answer)
	}
	return nil
}

func submitBatch(x *exchange) error {
	key := x.idempotencyKey()
	objects := decode[struct {
		Jobs batch[json.RawMessage] `json:"jobs"`
	}](x).Jobs
	if objects == nil {
		x.fail(invalid(`the body needs a list, as in {"jobs": [{"kind": "checksum", "payload": "abc"}]}`))
	}
	jobs, answers := make([]protocol.Spec, len(objects)), make([]protocol.Answer, len(objects))
	for i, object := range objects {
		var defaults jobfile.Job
		if key != "" {
			defaults.Policy.Key = numbered(key, i)
		}
		jobs[i], answers[i].Err = jobfile.Parse(object, defaults)
	}
	err := x.offer(jobs, answers, key)
	if err == nil {
		x.sendOutcomes(answers)
	}
	return err
}

// numbered is the key of a batch's job that has none of its own.
func numbered(key string, position int) string { return key + ":" + strconv.Itoa(position+1) }

// offer submits the jobs that are not refused yet, parents first, and fills in their
// answers. A failure of the whole request leaves with it the key that settles it.
func (x *exchange) offer(jobs []protocol.Spec, answers []protocol.Answer, headerKey string) error {
	request := protocol.Submit{WaitForRoom: x.duration("wait_for_room"), ResentAfter: x.duration("resent_after")}
	libraryKey := x.flag("library_key")
	if libraryKey && headerKey == "" {
		x.fail(invalid("library_key is about the Idempotency-Key header, which is missing"))
	}
	key := headerKey
	if key == "" {
		key, libraryKey = rand.Text(), true
	}
	batched := strings.HasSuffix(x.request.Pattern, "/batch")
	order, cycles := protocol.ParentsFirst(jobs)
	for i := range jobs {
		given := key
		if batched {
			given = numbered(key, i)
		}
		if jobs[i].Key == "" || jobs[i].Key == given {
			jobs[i].Key, jobs[i].LibraryKey = given, libraryKey
		}
		if answers[i].Key = jobs[i].Key; answers[i].Err == nil {
			answers[i].Err = cycles[i]
		}
	}
	sent := order[:0]
	for _, i := range order {
		if answers[i].Err == nil {
			request.Jobs, sent = append(request.Jobs, jobs[i]), append(sent, i)
		}
	}
	reply, err := ask[*protocol.Answers](x, &request)
	if err != nil {
		refusal := *protocol.AsError(err, protocol.Unavailable) // the service's own is shared
		if refusal.Code == protocol.OutcomeUnknown {
			if refusal.Key = key; !batched {
				refusal.Key = jobs[0].Key
			}
		}
		return &refusal
	}
	for n, i := range sent {
		answers[i] = reply.Jobs[n]
		answers[i].Key = jobs[i].Key
	}
	return nil
}
