package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// ListQueues asks for the queues. The reply is Queues.
type ListQueues struct{}

// Op implements Request.
func (*ListQueues) Op() Op { return OpListQueues }

// Fields implements Message.
func (*ListQueues) Fields(*codec.Coder) {}

// Queues lists queues by name. A user sees those that hold their jobs or are granted to them.
type Queues struct {
	Queues []Queue `json:"queues"`
}

// Fields implements Message.
func (m *Queues) Fields(c *codec.Coder) {
	codec.List(c, &m.Queues, codec.MaxElements, codec.Struct)
}

// Queue is a queue's settings and the counts of the jobs in it that the caller may see.
type Queue struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
	Jobs   Counts `json:"jobs"`
	// Bytes is the payload of the unfinished jobs.
	Bytes int64 `json:"bytes"`
	// Capacity and CapacityBytes bound the unfinished jobs. They are 0 where the
	// service's defaults apply and no service is there to say what they are.
	Capacity      int   `json:"capacity"`
	CapacityBytes int64 `json:"capacity_bytes"`
	// Concurrency bounds running attempts. 0 is no bound.
	Concurrency int `json:"concurrency"`
	// Rate bounds starts to so many in each RatePer. 0 is no bound.
	Rate    int      `json:"rate,omitempty"`
	RatePer Duration `json:"rate_per,omitempty"`
	// Attempts, RetryDelay, RetryMax and Timeout are defaults for new jobs.
	Attempts   int      `json:"attempts,omitempty"`
	RetryDelay Duration `json:"retry_delay,omitempty"`
	RetryMax   Duration `json:"retry_max,omitempty"`
	Timeout    Duration `json:"timeout,omitempty"`
	// NoRunner keeps the queue from the service's own runners.
	NoRunner bool `json:"no_runner,omitempty"`
	// Grants lists identities whose workers get every owner's jobs here, except commands.
	Grants []string `json:"grants,omitempty"`
	// OldestReady is the ready time of the longest-waiting job among those next in line.
	OldestReady time.Time `json:"oldest_ready_at,omitzero"`
}

// Fields implements Message.
func (m *Queue) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.Bool(c, &m.Paused)
	c.Record(&m.Jobs)
	codec.Int(c, &m.Bytes)
	codec.Int(c, &m.Capacity)
	codec.Int(c, &m.CapacityBytes)
	codec.Int(c, &m.Concurrency)
	codec.Int(c, &m.Rate)
	codec.Int(c, &m.RatePer)
	codec.Int(c, &m.Attempts)
	codec.Int(c, &m.RetryDelay)
	codec.Int(c, &m.RetryMax)
	codec.Int(c, &m.Timeout)
	codec.Bool(c, &m.NoRunner)
	codec.List(c, &m.Grants, codec.MaxElements, codec.String)
	codec.Time(c, &m.OldestReady)
}

// SetQueue changes the settings that are not nil; zero restores a default. Only an
// administrator may. The reply is the Queue.
type SetQueue struct {
	Name          string
	Paused        *bool
	Capacity      *int
	CapacityBytes *int64
	Concurrency   *int
	Rate          *int
	// RatePer goes with Rate, and defaults to a second.
	RatePer    time.Duration
	Attempts   *int
	RetryDelay *time.Duration
	RetryMax   *time.Duration
	Timeout    *time.Duration
	NoRunner   *bool
	Grant      []string
	Revoke     []string
}

// Op implements Request.
func (*SetQueue) Op() Op { return OpSetQueue }

// Fields implements Message.
func (m *SetQueue) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.Optional(c, &m.Paused, codec.Bool)
	codec.Optional(c, &m.Capacity, codec.Int)
	codec.Optional(c, &m.CapacityBytes, codec.Int)
	codec.Optional(c, &m.Concurrency, codec.Int)
	codec.Optional(c, &m.Rate, codec.Int)
	codec.Int(c, &m.RatePer)
	codec.Optional(c, &m.Attempts, codec.Int)
	codec.Optional(c, &m.RetryDelay, codec.Int)
	codec.Optional(c, &m.RetryMax, codec.Int)
	codec.Optional(c, &m.Timeout, codec.Int)
	codec.Optional(c, &m.NoRunner, codec.Bool)
	codec.List(c, &m.Grant, MaxBatch, codec.String)
	codec.List(c, &m.Revoke, MaxBatch, codec.String)
}
