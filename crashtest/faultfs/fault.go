package faultfs

import "syscall"

// Op is a kind of call that changes the disk.
type Op string

// The kinds.
const (
	Write Op = "write"
	Sync  Op = "sync"
	// Name creates, renames or removes.
	Name Op = "name"
	// Any stands for all of them in a Fault.
	Any Op = "call"
)

// Fault fails the Nth call of a kind, counted from Arm. A failed write stores its first half.
// A failed sync forgets the file's changes and leaves them readable, as Linux does.
type Fault struct {
	Op    Op
	N     int
	Errno syscall.Errno
	// Lasting fails every later call of the kind too.
	Lasting bool
}

type trap struct {
	Fault
	calls  int
	sprung chan string
}

// Arm replaces the fault; the zero Fault never happens. The channel gets the path of the first call that fails.
func (d *Disk) Arm(fault Fault) <-chan string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.trap = trap{Fault: fault, sprung: make(chan string, 1)}
	return d.trap.sprung
}

// meet counts a call and returns its error, if it is to fail.
func (t *trap) meet(op Op, path func() string) syscall.Errno {
	if t.Op != op && t.Op != Any {
		return 0
	}
	if t.calls++; t.calls == t.N {
		t.sprung <- path()
	} else if t.calls < t.N || !t.Lasting {
		return 0
	}
	return t.Errno
}
