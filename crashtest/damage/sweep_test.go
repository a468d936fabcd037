package damage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/offline"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// damaged stands for an answer that names damage.
const damaged = "damaged"

// answers has everything that can be read of a state, by question.
type answers map[string]string

func (a answers) put(question string, err error, answer ...any) {
	switch {
	case errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, protocol.Damaged):
		a[question] = damaged
	case err != nil:
		a[question] = "error: " + err.Error()
	default:
		a[question] = fmt.Sprintf("%q", answer)
	}
}

// check fails if an answer is neither the right one nor damaged.
func (a answers) check(right answers) (outcome string, err error) {
	a, outcome = maps.Clone(a), allRight
	for question, answer := range a {
		if answer == damaged {
			outcome, a[question] = foundLater, right[question]
		}
	}
	if !maps.Equal(a, right) {
		err = fmt.Errorf("wrong answers (-right +given):\n%s", cmp.Diff(right, a))
	}
	return outcome, err
}

func askEverything(state *projection.State, storage query.Storage) answers {
	a := answers{"state": state.Hash()}
	ask := func(question string, request protocol.Request) {
		var encoded []byte
		answer, err := offline.Answer(state, storage, request)
		if err == nil {
			encoded = new(codec.Coder).Encode(nil, answer)
		}
		a.put(question, err, encoded)
	}
	ask("list", &protocol.List{})
	bodies := storage.Cursor()
	for job := range state.Jobs() {
		ask(fmt.Sprint("show ", job.ID), &protocol.Show{ID: job.ID, Env: true})
		ask(fmt.Sprint("result ", job.ID), &protocol.GetResult{ID: job.ID})
		content, err := query.ReadContent(bodies, &job)
		a.put(fmt.Sprint("payload ", job.ID), err, content.Payload)

		var stdout, stderr bytes.Buffer
		_, err = client.CopyOutput(job.ID, client.LogOptions{}, &stdout, &stderr, func(request *protocol.ReadOutput) (protocol.Output, error) {
			answer, err := offline.Answer(state, storage, request)
			if output, ok := answer.(*protocol.Output); ok && err == nil {
				return *output, nil
			}
			return protocol.Output{}, err
		})
		a.put(fmt.Sprint("output ", job.ID), err, stdout.String(), stderr.String())
	}
	return a
}

// recovered asks a directory as a service does.
func recovered(dir string) (answers, error) {
	storage, state, err := store.Open(dir, store.Options{SegmentBytes: segmentBytes})
	if err != nil {
		return nil, err
	}
	a := askEverything(state, storage)
	return a, storage.Close()
}

// archived asks a directory as the tools do when no service runs.
func archived(dir string) (answers, error) {
	archive, err := store.OpenArchive(dir)
	if err != nil {
		return nil, err
	}
	state, err := archive.Latest()
	if err != nil {
		return nil, err
	}
	return askEverything(state, archive), nil
}

// inMemory returns a scratch directory whose syncs are free. Nothing here depends on them.
func inMemory(t *testing.T) string {
	dir := must(os.MkdirTemp("/dev/shm", "stint-damage"))
	t.Cleanup(func() { must(0, os.RemoveAll(dir)) })
	return dir
}

func TestEveryHarmGivesTheRightAnswerOrDamage(t *testing.T) {
	t.Parallel()
	sound, dir := sealedDirectory(t), inMemory(t)
	sound.become(dir, nil)
	right := must(recovered(dir))
	for question, want := range (answers{
		"payload 1": `["payload of packed"]`, "output 3": `["stdout of covered" "stderr of covered"]`,
		"result 5": fmt.Sprintf("%q", [][]byte{new(codec.Coder).Encode(nil, &protocol.Result{Data: []byte("result of last")})}),
	}) {
		if right[question] != want {
			t.Fatalf("before any harm, %s is %s, want %s", question, right[question], want)
		}
	}

	var mu sync.Mutex
	outcomes, size := map[string]int{}, 0
	t.Run("file", func(t *testing.T) {
		for _, path := range sound.paths() {
			size += len(sound[path])
			t.Run(path, func(t *testing.T) {
				t.Parallel()
				sweep(t, sound, path, right, func(outcome string) {
					mu.Lock()
					defer mu.Unlock()
					outcomes[outcome]++
				})
			})
		}
	})
	t.Logf("%d files, %d bytes: %v", len(sound), size, outcomes)
	if len(outcomes) != 3 {
		t.Errorf("the harms did not come to every outcome: %v", outcomes)
	}
}

func sweep(t *testing.T, sound tree, path string, right answers, count func(outcome string)) {
	dir, present := inMemory(t), tree{}
	for i, h := range harms(path, sound[path]) {
		if i%stride != 0 {
			continue
		}
		harmed := h.of(sound)
		harmed.become(dir, present)
		outcome, err := try(dir, harmed, right)
		if err != nil {
			t.Fatalf("%s: %v", h, err)
		}
		if count(outcome); outcome == refused {
			present = harmed
		} else {
			present = readTree(dir)
		}
	}
}

// What a harm can come to.
const (
	refused    = "start refused"
	foundLater = "found when read"
	allRight   = "every answer right"
)

func try(dir string, harmed tree, right answers) (outcome string, err error) {
	a, err := archived(dir)
	if err == nil {
		_, err = a.check(right)
	}
	if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
		return "", fmt.Errorf("with no service: %w", err)
	}
	if a, err = recovered(dir); errors.Is(err, eventlog.ErrDamaged) {
		if now := readTree(dir); !maps.Equal(harmed, now) {
			return "", fmt.Errorf("the refused start changed the directory:\n%s", cmp.Diff(harmed, now))
		}
		return refused, nil
	} else if err != nil {
		return "", err
	}
	return a.check(right)
}
