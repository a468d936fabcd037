package projection

import (
	"strings"

	"github.com/stint/stint/projection/codec"
)

// Taker is who a worker is, as far as that decides which jobs it may have.
type Taker struct {
	Identity string
	// Runner marks a runner that the service started.
	Runner bool
	// Steward marks the service's own user's runner, which computes built-in kinds for every owner.
	Steward bool
}

// Fields implements codec.Record.
func (t *Taker) Fields(c *codec.Coder) {
	codec.Name(c, &t.Identity)
	codec.Bool(c, &t.Runner)
	codec.Bool(c, &t.Steward)
}

// MayTake reports whether the worker may have a job of this owner and kind in the queue.
func (t *Taker) MayTake(owner string, queue *Queue, kind string) bool {
	if t.Runner && queue.NoRunner {
		return false
	}
	return owner == t.Identity || kind != KindCommand && (t.Steward || queue.Granted(t.Identity))
}

// Interest says that some connected worker takes a kind from a queue, or from all if Queue is empty.
// Interests are in the log so that a past moment can say why a job waited.
type Interest struct {
	Kind, Queue string
	Taker
}

// Fields implements codec.Record.
func (i *Interest) Fields(c *codec.Coder) {
	codec.Name(c, &i.Kind)
	codec.Name(c, &i.Queue)
	c.Record(&i.Taker)
}

func (i *Interest) key() string {
	role := "w"
	if i.Runner {
		role = "r"
	}
	return interestPrefix(i.Kind, i.Queue) + i.Identity + "\x00" + role
}

func interestPrefix(kind, queue string) string { return kind + "\x00" + queue + "\x00" }

// HasWorker reports whether a connected worker can take jobs of the class.
func (s *State) HasWorker(class *Class) bool {
	queue, _ := s.Queue(class.Queue)
	found := false
	for _, prefix := range []string{interestPrefix(class.Kind, class.Queue), interestPrefix(class.Kind, "")} {
		s.interests.Ascend(prefix, func(key string, interest Interest) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			found = found || interest.MayTake(class.Owner, &queue, class.Kind)
			return !found
		})
	}
	return found
}
