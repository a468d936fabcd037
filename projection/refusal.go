package projection

import "fmt"

// Code names a refusal. It is an error itself, so errors.Is(err, projection.Full) works.
type Code string

// The refusals. All but the last two reach clients under the same names.
const (
	Invalid    Code = "invalid"
	TooLarge   Code = "too_large"
	Conflict   Code = "conflict"
	Full       Code = "full"
	NotFound   Code = "not_found"
	Forbidden  Code = "forbidden"
	Stale      Code = "stale"
	WrongState Code = "wrong_state"
	// ClockReversed refuses a time before that of the latest event.
	ClockReversed Code = "clock_reversed"
	// Illegal refuses an event that cannot follow the state.
	Illegal Code = "illegal_transition"
)

func (c Code) Error() string { return string(c) }

// Refusal is why a request or an event changed nothing.
type Refusal struct {
	Code    Code
	Message string
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Message }

// Is matches the refusal's Code.
func (r *Refusal) Is(target error) bool { return target == r.Code }

func refuse(code Code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Actor is who asks.
type Actor struct {
	Identity string
	Admin    bool
}

// Sees reports whether the actor may see what this owner has.
func (a Actor) Sees(owner string) bool { return a.Admin || a.Identity == owner }

// Visible returns a job that the actor may see. Another's, a forgotten one and a
// missing one get the same refusal.
func (s *State) Visible(actor Actor, id uint64) (Job, error) {
	job, ok := s.Job(id)
	if !ok || !actor.Sees(job.Owner) {
		return Job{}, NoSuchJob(id)
	}
	return job, nil
}

// NoSuchJob is the one refusal for a job that the asker cannot see.
func NoSuchJob(id uint64) error { return refuse(NotFound, "no job %d", id) }
