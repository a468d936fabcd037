package httpapi

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

func status(x *exchange) error { return relay(x, &protocol.GetStatus{}) }

func scrape(x *exchange) error {
	text, err := x.api.server.Metrics(x.request.Context(), x.actor)
	if err == nil {
		x.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		x.WriteHeader(http.StatusOK)
		_, _ = x.Write(text) // it fails only when the client has gone
	}
	return err
}

func listQueues(x *exchange) error { return relay(x, &protocol.ListQueues{}) }

func setQueue(x *exchange) error {
	body := decode[struct {
		Paused        *bool         `json:"paused"`
		Capacity      *int          `json:"capacity"`
		CapacityBytes *int64        `json:"capacity_bytes"`
		Concurrency   *int          `json:"concurrency"`
		Rate          *int          `json:"rate"`
		RatePer       duration      `json:"rate_per"`
		Attempts      *int          `json:"attempts"`
		RetryDelay    *duration     `json:"retry_delay"`
		RetryMax      *duration     `json:"retry_max"`
		Timeout       *duration     `json:"timeout"`
		NoRunner      *bool         `json:"no_runner"`
		Grant         batch[string] `json:"grant"`
		Revoke        batch[string] `json:"revoke"`
	}](x)
	if body.RatePer != 0 && body.Rate == nil {
		x.fail(invalid("rate_per goes with rate"))
	}
	return relay(x, &protocol.SetQueue{
		Name: x.request.PathValue("name"), Paused: body.Paused, Capacity: body.Capacity, CapacityBytes: body.CapacityBytes,
		Concurrency: body.Concurrency, Rate: body.Rate, RatePer: time.Duration(body.RatePer), Attempts: body.Attempts,
		RetryDelay: (*time.Duration)(body.RetryDelay), RetryMax: (*time.Duration)(body.RetryMax), Timeout: (*time.Duration)(body.Timeout),
		NoRunner: body.NoRunner, Grant: x.identities(body.Grant), Revoke: x.identities(body.Revoke),
	})
}

func (x *exchange) identities(names []string) []string {
	for i := range names {
		var err error
		if names[i], err = human.ParseIdentity(names[i]); err != nil {
			x.fail(protocol.AsError(err, protocol.Invalid))
			break
		}
	}
	return names
}

func listSchedules(x *exchange) error { return relay(x, &protocol.ListSchedules{}) }

func addSchedule(x *exchange) error {
	body := decode[struct {
		Cron    string          `json:"cron"`
		Zone    string          `json:"tz"`
		Every   duration        `json:"every"`
		Missed  protocol.Missed `json:"missed"`
		Overlap bool            `json:"overlap"`
		Job     json.RawMessage `json:"job"`
	}](x)
	if body.Job == nil {
		x.fail(invalid("a schedule needs a job"))
	}
	job, refusal := jobfile.Parse(body.Job, jobfile.Job{})
	if refusal != nil {
		x.fail(refusal)
	}
	return relay(x, &protocol.AddSchedule{
		Name: x.request.PathValue("name"), Cron: body.Cron, Zone: body.Zone, Every: time.Duration(body.Every), Missed: body.Missed,
		Overlap: body.Overlap, Job: job,
	})
}

func changeSchedule(action protocol.ScheduleAction) func(*exchange) error {
	return func(x *exchange) error {
		return relay(x, &protocol.ChangeSchedule{Name: x.request.PathValue("name"), Action: action, Owner: param(x, "owner", human.ParseIdentity)})
	}
}
