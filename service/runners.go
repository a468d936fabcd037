package service

import (
	"os"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/runner"
)

// runners decides whose commands run here, and starts a runner when there is first work for it.
type runners struct {
	supervisor *runner.Supervisor
	uid        int
	slots      int
}

func newRunners(config *Config) *runners {
	return &runners{
		supervisor: runner.NewSupervisor(runner.SupervisorOptions{Socket: config.Socket, Slots: config.Slots, Logger: config.Logger}),
		uid:        os.Geteuid(), slots: config.Slots,
	}
}

// checkCommand refuses a command that would not run as its owner, or without the limit that it asks for.
// An identity that is no local user has its commands run by its own workers.
func (r *runners) checkCommand(owner string, spec *protocol.Spec) *protocol.Error {
	uid, local := protocol.UserOf(owner)
	if local && uid != r.uid && r.uid != 0 {
		return protocol.Errorf(protocol.Forbidden, "a command runs as the user who submits it, and this service, not being root, cannot run yours")
	}
	if local && spec.MaxMemory > 0 {
		if err := r.supervisor.MemoryLimits(); err != nil {
			return protocol.Errorf(protocol.Unsupported, "--max-memory cannot be enforced here: %v", err)
		}
	}
	return nil
}

func (r *runners) need(owner, kind string) {
	switch uid, local := protocol.UserOf(owner); {
	case r.slots == 0:
	case kind != protocol.KindCommand:
		r.supervisor.Ensure(r.uid)
	case local && (uid == r.uid || r.uid == 0):
		r.supervisor.Ensure(uid)
	}
}

func (r *runners) close() { r.supervisor.Close() }
