package jobfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/stint/stint/service/protocol"
)

var inWork = Job{Command: protocol.Command{Dir: "/work"}}

const everyField = `{"argv":["a b",""],"dir":"sub","env":{"B":"2","A":"1"},"stdin":"in","key":"k","queue":"q","label":"l",` +
	`"priority":-3,"attempts":4,"retry-delay":0,"Retry_Max":"1m","idempotent":true,"timeout":1.5,"deadline":"2030-01-31T00:00:00Z",` +
	`"delay":"1d","clean-env":true,"after":[7,"build"],"group":"g","group_limit":2,"max_memory":"1M","kind":null}`

func TestEveryField(t *testing.T) {
	got, refusal := Parse([]byte(everyField), inWork)
	command := protocol.Command{Argv: []string{"a b", ""}, Dir: "/work/sub", Env: []string{"A=1", "B=2"}, Stdin: []byte("in")}
	want := protocol.Spec{
		Kind: "command", Payload: command.Payload(), Key: "k", Queue: "q", Label: "l", Priority: -3, Attempts: 4,
		RetryDelay: protocol.NoDelay, RetryMax: time.Minute, Idempotent: true, Timeout: 1500 * time.Millisecond,
		DeadlineAt: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC), Delay: 24 * time.Hour, CleanEnv: true,
		After: []uint64{7}, AfterKeys: []string{"build"}, Group: "g", GroupLimit: 2, MaxMemory: 1 << 20,
	}
	if diff := cmp.Diff(want, got); refusal != nil || diff != "" {
		t.Fatal(refusal, diff)
	}
}

func TestPayloads(t *testing.T) {
	defaults := Job{Policy: protocol.Spec{Kind: "mail"}}
	for line, want := range map[string]string{
		`{"payload":"é\n\ud83d\ude00"}`: "é\n😀", `{"payload":""}`: "", `{"payload":21}`: "21", `{"payload":{"to": "x"}}`: `{"to": "x"}`,
		`{"payload_base64":"AP8="}`: "\x00\xff", `{"payload-base64":"AP8"}`: "\x00\xff", `{"payload":"\uFFFD\u0000"}`: "\uFFFD\x00",
	} {
		if spec, refusal := Parse([]byte(line), defaults); refusal != nil || string(spec.Payload) != want || spec.Kind != "mail" {
			t.Errorf("%s: got %q, %v", line, spec.Payload, refusal)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for line, cause := range map[string]string{
		`{"argv":["a"]`: "not one JSON object", `{"argv":["a"]} {}`: "not one JSON object", `["a"]`: "not a JSON object",
		`{}`: "needs argv", `{"argv":[]}`: "argv: the list is empty", `{"argv":"ls -l"}`: "argv: want a list", `{"argv":[1]}`: "want a string",
		`{"argv":["a"],"atempts":2}`: `unknown field "atempts"`, `{"argv":["a"],"retry_max":1,"retry-max":2}`: "given twice",
		`{"argv":["a"],"kind":"x"}`: "not both", `{"kind":"x"}`: "needs a payload", `{"kind":"command","payload":""}`: "needs argv",
		`{"kind":"x","payload":"a","payload_base64":"YQ=="}`: "given twice", `{"kind":"x","payload_base64":"!"}`: "base64",
		`{"kind":"x","payload":"","env":[]}`: "only for a command", `{"argv":["a"],"env":["secret"]}`: "NAME=value",
		`{"argv":["a"],"attempts":0}`: "attempts", `{"argv":["a"],"priority":1.5}`: "whole number", `{"argv":["a"],"timeout":-1}`: "negative",
		`{"argv":["a"],"deadline":"01/02/2030"}`: "ambiguous", `{"argv":["a"],"after":[0]}`: "after", `{"argv":["a"],"key":""}`: "empty",
		`{"argv":["\udcff"]}`: "surrogate", "{\"argv\":[\"caf\xe9\"]}": "not UTF-8", `{"argv":["a"],"idempotent":"maybe"}`: "true or false",
		strings.Repeat("[", 1<<20): "depth",
		`{"kind":"x","payload":"` + strings.Repeat("x", protocol.MaxPayload+1) + `"}`: "at most 1048576",
	} {
		if _, refusal := Parse([]byte(line), inWork); refusal == nil || !strings.Contains(refusal.Message, cause) {
			t.Errorf("%.80s: got %v, want an error with %q", line, refusal, cause)
		}
	}
}

func summary(r io.Reader, defaults Job) (lines []string) {
	for line := range Read(r, defaults) {
		if line.Err != nil {
			lines = append(lines, fmt.Sprintf("%.18s", line.Err.Error()))
		} else {
			lines = append(lines, fmt.Sprint(line.Number, " ", line.Spec.Key, " ", string(line.Spec.Payload)))
		}
	}
	return lines
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"payload\":\"é\"}\n\n  \nnonsense\n{\"payload\":\"b\",\"key\":\"own\"}\n{\"payload\":\"c\"}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := []string{"1 k:1 é", "invalid: line 4: n", "5 own b", "6 k:4 c"}
	for name, file := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSpace(clean), "marks": strings.ReplaceAll(clean, "{", byteOrderMark+"{"), "UTF-16": utf16,
	} {
		got := summary(iotest.OneByteReader(strings.NewReader(file)), Job{Policy: protocol.Spec{Kind: "x", Key: "k"}})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALongLineOrAFailedReadIsThatLinesError(t *testing.T) {
	file := io.MultiReader(strings.NewReader(strings.Repeat("x", MaxLine+1<<17)+"\n"+`{"kind":"x","payload":"a"}`+"\n{"), iotest.ErrReader(io.ErrClosedPipe))
	if diff := cmp.Diff([]string{"too_large: line 1:", "2  a", "invalid: line 3: c"}, summary(file, Job{})); diff != "" {
		t.Fatal(diff)
	}
}

// numbered yields jobs whose keys are their line numbers.
func numbered(n int, change func(*Line)) func(func(Line) bool) {
	return func(yield func(Line) bool) {
		for i := 1; i <= n; i++ {
			line := Line{Number: i, Spec: protocol.Spec{Kind: "x", Key: fmt.Sprint(i)}}
			if change(&line); !yield(line) {
				return
			}
		}
	}
}

func TestALineMayRunAfterOneFarBelowIt(t *testing.T) {
	const last = 3 * protocol.MaxBatch
	parents := map[int]string{2: fmt.Sprint(last), 3: "2", 4: "nowhere"}
	ids := map[string]uint64{}
	send := func(specs []protocol.Spec) (answers []protocol.Answer, err error) {
		for _, spec := range specs {
			if len(spec.AfterKeys) > 0 && ids[spec.AfterKeys[0]] == 0 {
				answers = append(answers, protocol.Answer{Err: protocol.Errorf(protocol.NotFound, "no parent")})
				continue
			}
			ids[spec.Key] = uint64(len(ids) + 1)
			answers = append(answers, protocol.Answer{ID: ids[spec.Key]})
		}
		return answers, nil
	}
	answers := slices.Concat(slices.Collect(Submit(numbered(last, func(l *Line) { l.Spec.AfterKeys = strings.Fields(parents[l.Number]) }), send))...)
	for i, answer := range answers {
		if answer.Line != i+1 || answer.ID != ids[fmt.Sprint(i+1)] || (answer.Err != nil) != (answer.Line == 4) {
			t.Fatalf("answer %d is %+v", i+1, answer)
		}
	}
	if len(answers) != last || answers[3].Err.Message != "line 4: no parent" {
		t.Fatalf("%d answers, and the fourth is %v", len(answers), answers[3].Err)
	}
}

func TestAnEndlessBatchIsAnsweredAsItGoes(t *testing.T) {
	sends := 0
	send := func([]protocol.Spec) ([]protocol.Answer, error) {
		sends++
		return nil, errors.New("the service is gone")
	}
	answered := 0
	for part := range Submit(numbered(1<<60, func(*Line) {}), send) {
		if refusal := part[0].Err; refusal == nil || !strings.Contains(refusal.Message, "not sent") {
			t.Fatalf("got %+v", part[0])
		}
		if answered += len(part); answered > 2*protocol.MaxBatch {
			break
		}
	}
	if sends != 1 {
		t.Fatalf("sent %d parts, although the first failed", sends)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(everyField + "\r\n\n" + `{"kind":"x","payload_base64":"AP8=","deadline":"Jan 31 2030 5:30pm +01"}`)
	f.Add("\xff\xfe{\x00}\x00")
	f.Fuzz(func(t *testing.T, file string) {
		previous := 0
		for line := range Read(strings.NewReader(file), inWork) {
			switch {
			case line.Number <= previous:
				t.Fatalf("line %d came after line %d", line.Number, previous)
			case line.Err != nil:
				if !strings.HasPrefix(line.Err.Message, fmt.Sprintf("line %d: ", line.Number)) {
					t.Fatalf("%v does not name line %d", line.Err, line.Number)
				}
			case line.Spec.Kind == "" || line.Spec.CheckSize() != nil:
				t.Fatalf("accepted %+v", line.Spec)
			case line.Spec.Kind == protocol.KindCommand:
				if command, err := protocol.ParseCommand(line.Spec.Payload); err != nil || len(command.Argv) == 0 {
					t.Fatalf("accepted the command %+v, %v", command, err)
				}
			}
			previous = line.Number
		}
	})
}
