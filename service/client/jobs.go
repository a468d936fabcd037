package client

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/stint/stint/service/protocol"
)

// ask is Call for a reply of a known type.
func ask[R any, P interface {
	*R
	protocol.Message
}](ctx context.Context, c *Client, request protocol.Request) (R, error) {
	var reply R
	err := c.Call(ctx, request, P(&reply))
	return reply, err
}

// only returns the one answer to a request about one job.
func only(answers []Answer, err error) (Answer, error) {
	switch {
	case err != nil:
		return Answer{}, err
	case answers[0].Err != nil:
		return answers[0], answers[0].Err
	}
	return answers[0], nil
}

// Show returns a job, with its attempts.
func (c *Client) Show(ctx context.Context, id uint64) (Job, error) {
	return ask[Job](ctx, c, &protocol.Show{ID: id})
}

// ShowKey returns the caller's job with this key.
func (c *Client) ShowKey(ctx context.Context, key string) (Job, error) {
	return ask[Job](ctx, c, &protocol.Show{Key: key})
}

// Result returns a succeeded job's result. For any other state it fails with ErrWrongState.
// A command has no bytes here: read its stdout with Logs.
func (c *Client) Result(ctx context.Context, id uint64) ([]byte, error) {
	reply, err := ask[protocol.Result](ctx, c, &protocol.GetResult{ID: id})
	return reply.Data, err
}

// List yields the jobs that match, by rising id, up to the last that existed when it began.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		for page, err := range c.Pages(ctx, protocol.List{Filter: filter}) {
			if err != nil {
				yield(Job{}, err)
				return
			}
			for _, job := range page.Jobs {
				if !yield(job, nil) {
					return
				}
			}
		}
	}
}

// Pages yields a listing page by page.
func (c *Client) Pages(ctx context.Context, request protocol.List) iter.Seq2[protocol.Page, error] {
	return func(yield func(protocol.Page, error) bool) {
		for request := request; ; {
			page, err := ask[protocol.Page](ctx, c, &request)
			if !yield(page, err) || err != nil || page.Next == 0 {
				return
			}
			if request.From = page.Next; request.Through == 0 {
				request.Through = page.LastID
			}
		}
	}
}

// Wait returns the job once it is final or unknown. It rides out restarts of the service.
func (c *Client) Wait(ctx context.Context, id uint64) (Job, error) {
	var job Job
	_, err := only(c.WaitAll(ctx, []uint64{id}))
	if err == nil {
		err = c.call(ctx, forever, &protocol.Show{ID: id}, &job)
	}
	return job, err
}

// WaitAll returns each job's state once it has been final or unknown. It rides out restarts of the service.
func (c *Client) WaitAll(ctx context.Context, ids []uint64) ([]Answer, error) {
	return each(ids, func(part []uint64) ([]Answer, error) {
		for {
			answers, err := c.Poll(ctx, part, time.Minute)
			if err != nil || !slices.ContainsFunc(answers, func(a Answer) bool { return a.Err == nil && !a.State.Settled() }) {
				return answers, err
			}
		}
	})
}

// Poll returns the states of up to protocol.MaxBatch jobs once all are final or unknown,
// or after within, or when the service stops. It rides out restarts of the service.
func (c *Client) Poll(ctx context.Context, ids []uint64, within time.Duration) ([]Answer, error) {
	var reply protocol.Answers
	err := c.call(ctx, forever, &protocol.Wait{IDs: ids, Within: within}, &reply)
	return reply.Jobs, err
}

// Cancel asks that a job not run, or stop. A running job stays running until its worker reports.
func (c *Client) Cancel(ctx context.Context, id uint64) (Answer, error) {
	return only(c.CancelAll(ctx, []uint64{id}))
}

// CancelAll is Cancel for many jobs. After an error, the answers are those that came before it.
func (c *Client) CancelAll(ctx context.Context, ids []uint64) ([]Answer, error) {
	return each(ids, func(part []uint64) ([]Answer, error) {
		reply, err := ask[protocol.Answers](ctx, c, &protocol.Cancel{IDs: part})
		return reply.Jobs, err
	})
}

// Retry makes a new job from a final one, and answers about the new job. Retrying the
// same job again returns that successor, as a duplicate.
func (c *Client) Retry(ctx context.Context, id uint64) (Answer, error) {
	return only(c.RetryAll(ctx, []uint64{id}))
}

// RetryAll is Retry for many jobs. After an error, the answers are those that came before it.
func (c *Client) RetryAll(ctx context.Context, ids []uint64) ([]Answer, error) {
	return each(ids, func(part []uint64) ([]Answer, error) {
		reply, err := ask[protocol.Answers](ctx, c, &protocol.Retry{IDs: part})
		return reply.Jobs, err
	})
}

// Resolve settles an unknown job by saying what became of its lost attempt.
func (c *Client) Resolve(ctx context.Context, id uint64, attempt uint32, as protocol.Resolution, note string) (Answer, error) {
	return ask[Answer](ctx, c, &protocol.Resolve{ID: id, Attempt: attempt, As: as, Note: note})
}

// each splits ids into requests that fit the bound.
func each(ids []uint64, send func([]uint64) ([]Answer, error)) ([]Answer, error) {
	answers := make([]Answer, 0, len(ids))
	for part := range slices.Chunk(ids, protocol.MaxBatch) {
		got, err := send(part)
		if err != nil {
			return answers, err
		}
		answers = append(answers, got...)
	}
	return answers, nil
}
