package httpapi

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

const (
	defaultPage = 100
	defaultWait = 30 * time.Second
)

func show(x *exchange) error { return relay(x, &protocol.Show{ID: x.id(), Env: x.flag("env")}) }

func showByKey(x *exchange) error {
	if x.params.Get("key") == "" {
		return invalid("name the job, as in /v1/job?key=K; /v1/jobs lists them")
	}
	return relay(x, &protocol.Show{Key: x.params.Get("key"), Env: x.flag("env")})
}

func list(x *exchange) error {
	get := x.params.Get
	request := protocol.List{
		Filter: protocol.Filter{
			Queue: get("queue"), Label: get("label"), Kind: get("kind"), Group: get("group"), Owner: param(x, "owner", human.ParseIdentity),
			Since: param(x, "since", parseSince),
		},
		From: param(x, "from", parseNumber[uint64]), Limit: param(x, "limit", parseNumber[int]), Newest: x.flag("newest"),
	}
	if request.Limit == 0 {
		request.Limit = defaultPage
	}
	for _, states := range x.params["state"] {
		for state := range strings.SplitSeq(states, ",") {
			request.Filter.States = append(request.Filter.States, protocol.State(strings.ToLower(state)))
		}
	}
	page, err := ask[*protocol.Page](x, &request)
	if err == nil {
		page.Jobs = orEmpty(page.Jobs)
		x.send(http.StatusOK, page)
	}
	return err
}

func parseSince(text string) (time.Time, error) {
	moment, err := human.ParseMoment(text, time.Now(), human.Past)
	return moment.Instant(time.Now(), human.Past), err
}

// waitFor is how long a wait is held. A client that wants longer asks again.
func (x *exchange) waitFor() time.Duration {
	if !x.params.Has("within") {
		return defaultWait
	}
	return x.duration("within")
}

func wait(x *exchange) error {
	if _, err := askAboutOne(x, &protocol.Wait{IDs: []uint64{x.id()}, Within: x.waitFor()}); err != nil {
		return err
	}
	return show(x)
}

func cancel(x *exchange) error {
	answer, err := askAboutOne(x, &protocol.Cancel{IDs: []uint64{x.id()}})
	switch {
	case err != nil:
	case answer.State.Final():
		x.send(http.StatusOK, answer)
	default:
		x.send(http.StatusAccepted, answer)
	}
	return err
}

func retry(x *exchange) error {
	answer, err := askAboutOne(x, &protocol.Retry{IDs: []uint64{x.id()}})
	if err == nil {
		x.sendNewJob(answer)
	}
	return err
}

func (x *exchange) sendNewJob(answer *protocol.Answer) {
	x.Header().Set("Location", "/v1/jobs/"+strconv.FormatUint(answer.ID, 10))
	if answer.Duplicate {
		x.send(http.StatusOK, answer)
	} else {
		x.send(http.StatusCreated, answer)
	}
}

func resolve(x *exchange) error {
	body := decode[struct {
		Attempt uint32              `json:"attempt"`
		As      protocol.Resolution `json:"as"`
		Note    string              `json:"note"`
	}](x)
	if body.Attempt == 0 {
		x.fail(invalid("a resolve names the lost attempt, so that a resend cannot settle a later one"))
	}
	return relay(x, &protocol.Resolve{ID: x.id(), Attempt: body.Attempt, As: body.As, Note: body.Note})
}

func askAboutOne(x *exchange, request protocol.Request) (*protocol.Answer, error) {
	answers, err := ask[*protocol.Answers](x, request)
	if err != nil {
		return nil, err
	}
	if refusal := answers.Jobs[0].Err; refusal != nil {
		return nil, refusal
	}
	return &answers.Jobs[0], nil
}

func waitMany(x *exchange) error {
	return askAboutMany(x, &protocol.Wait{IDs: x.ids(), Within: x.waitFor()})
}

func cancelMany(x *exchange) error { return askAboutMany(x, &protocol.Cancel{IDs: x.ids()}) }

func retryMany(x *exchange) error { return askAboutMany(x, &protocol.Retry{IDs: x.ids()}) }

func (x *exchange) ids() []uint64 {
	ids := decode[struct {
		IDs batch[uint64] `json:"ids"`
	}](x).IDs
	if ids == nil {
		x.fail(invalid(`the body needs a list, as in {"ids": [1, 2]}`))
	}
	return ids
}

func askAboutMany(x *exchange, request protocol.Request) error {
	answers, err := ask[*protocol.Answers](x, request)
	if err == nil {
		x.sendOutcomes(answers.Jobs)
	}
	return err
}
