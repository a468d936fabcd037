package workload

import (
	"bufio"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stint/stint/crashtest/oracle"
)

// ledger is the world outside the service, in which jobs take effect. Handlers tell it
// directly, and commands append a line to its file. It is also the evidence for a resolve.
type ledger struct {
	mu       sync.Mutex
	file     *os.File
	runs     []oracle.Run
	outcomes map[attemptID]bool // whether each attempt took effect
}

type attemptID struct {
	job    uint64
	number uint32
}

func (l *ledger) ran(job uint64, attempt uint32, effect bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(attemptID{job, attempt}, effect)
}

func (l *ledger) add(id attemptID, effect bool) {
	if applied, settled := l.outcomes[id]; settled && !applied {
		effect = false
	}
	now := time.Now()
	l.runs = append(l.runs, oracle.Run{Job: id.job, Attempt: id.number, Effect: effect, Began: now, Ended: now})
	l.outcomes[id] = l.outcomes[id] || effect
}

// tookEffect says whether a lost attempt did. If not, it never will, as a careful operator would make sure.
func (l *ledger) tookEffect(job uint64, attempt uint32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readFile()
	id := attemptID{job, attempt}
	applied := l.outcomes[id]
	l.outcomes[id] = applied
	return applied
}

func (l *ledger) take() []oracle.Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readFile()
	runs := l.runs
	l.runs = nil
	return runs
}

// readFile meets only whole lines, since each is one append of 16 bytes, which divides a page.
func (l *ledger) readFile() {
	for lines := bufio.NewScanner(l.file); lines.Scan(); {
		var id attemptID
		_, _ = fmt.Sscan(lines.Text(), &id.job, &id.number) // a bad line is a run of job 0, which the oracle refuses
		l.add(id, true)
	}
}

// commandScript is a real command's whole work. $0 is the ledger's file.
const commandScript = `printf 'job %s, attempt %s\n' $STINT_JOB_ID $STINT_ATTEMPT; printf '%9s %5s\n' $STINT_JOB_ID $STINT_ATTEMPT >>"$0"`

// Output is what an attempt that prints anything prints.
func Output(job uint64, attempt uint32) string {
	return fmt.Sprintf("job %d, attempt %d\n", job, attempt)
}
