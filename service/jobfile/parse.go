package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stint/stint/service/protocol"
)

// MaxLine bounds one job's JSON. It has room for the largest payload with every byte escaped.
const MaxLine = 8 << 20

// Fields lists the names that a job's JSON may have. A - does as well as a _.
var Fields = []string{
	"argv", "shell", "dir", "env", "stdin", "stdin_base64", "kind", "payload", "payload_base64",
	"key", "queue", "label", "priority", "attempts", "retry_delay", "retry_max", "idempotent",
	"timeout", "deadline", "delay", "clean_env", "after", "group", "group_limit", "max_memory",
}

// sameThing maps a field to the one that it is another way to write.
var sameThing = map[string]string{"shell": "argv", "stdin_base64": "stdin", "payload_base64": "payload"}

var errTooLong = protocol.Errorf(protocol.TooLarge, "a job's JSON may be at most %d bytes", MaxLine)

// Parse reads one JSON object over the defaults. It refuses a field that it does not know.
func Parse(object []byte, defaults Job) (protocol.Spec, *protocol.Error) {
	switch {
	case len(object) > MaxLine:
		return protocol.Spec{}, errTooLong
	case !utf8.Valid(object):
		return protocol.Spec{}, invalid("the text is not UTF-8; save it as UTF-8, and give other bytes as payload_base64")
	case string(bytes.TrimSpace(object)) == "{":
		return protocol.Spec{}, invalid("not one JSON object: a batch has each object on one line, as jq -c writes it")
	case !json.Valid(object): // it bounds the depth, too
		return protocol.Spec{}, invalid("not one JSON object: %v", json.Unmarshal(object, new(json.RawMessage)))
	}
	root := gjson.ParseBytes(object)
	if !root.IsObject() {
		return protocol.Spec{}, invalid(`not a JSON object, such as {"argv": ["echo", "hello"]}`)
	}
	job, given := defaults, make([]string, 0, 8)
	var err error
	root.ForEach(func(key, value gjson.Result) bool {
		name := strings.ReplaceAll(strings.ToLower(key.Str), "-", "_")
		thing := name
		if other, ok := sameThing[name]; ok {
			thing = other
		}
		switch {
		case !slices.Contains(Fields, name):
			err = fmt.Errorf("unknown field %.60q; the fields are %s", key.Str, strings.Join(Fields, ", "))
		case value.Type == gjson.Null:
		case slices.Contains(given, thing):
			err = fmt.Errorf("%s is given twice", thing)
		default:
			given = append(given, thing)
			if err = job.set(name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
		return err == nil
	})
	if err == nil {
		err = job.settleKind(given)
	}
	if err != nil {
		return protocol.Spec{Key: job.Policy.Key}, invalid("%v", err)
	}
	return job.Spec()
}

// settleKind keeps a default kind from a command, and a command's fields from other kinds.
func (j *Job) settleKind(given []string) error {
	if len(j.Command.Argv) > 0 {
		if !slices.Contains(given, "kind") {
			j.Policy.Kind = ""
		}
		return nil
	}
	for _, name := range given {
		if name == "dir" || name == "env" || name == "stdin" {
			return fmt.Errorf("%s is only for a command, which has argv", name)
		}
	}
	return nil
}

func (j *Job) set(name string, value gjson.Result) (err error) {
	p, c := &j.Policy, &j.Command
	var s string
	var d time.Duration
	switch name {
	case "argv":
		if c.Argv, err = texts(value); err == nil && len(c.Argv) == 0 {
			err = errors.New("the list is empty")
		}
	case "shell":
		s, err = text(value)
		c.Argv = ShellArgv(s)
	case "dir":
		if s, err = text(value); !filepath.IsAbs(s) {
			s = filepath.Join(c.Dir, s)
		}
		c.Dir = s
	case "env":
		var pairs []string
		pairs, err = variables(value)
		c.Env = slices.Concat(c.Env, pairs)
	case "stdin":
		c.Stdin, err = content(value)
	case "stdin_base64":
		c.Stdin, err = base64Content(value)
	case "kind":
		p.Kind, err = text(value)
	case "payload":
		p.Payload, err = content(value)
	case "payload_base64":
		p.Payload, err = base64Content(value)
	case "key":
		if p.Key, err = text(value); err == nil && p.Key == "" {
			err = errors.New("it is empty; leave it out, or give one")
		}
	case "queue":
		p.Queue, err = text(value)
	case "label":
		p.Label, err = text(value)
	case "priority":
		p.Priority, err = integer(value)
	case "attempts":
		p.Attempts, err = positive(value)
	case "retry_delay":
		d, err = duration(value)
		p.RetryDelay = RetryDelay(d)
	case "retry_max":
		p.RetryMax, err = duration(value)
	case "idempotent":
		p.Idempotent, err = boolean(value)
	case "timeout":
		p.Timeout, err = duration(value)
	case "deadline":
		j.Deadline, err = moment(value)
	case "delay":
		j.Delay, err = moment(value)
	case "clean_env":
		p.CleanEnv, err = boolean(value)
	case "after":
		p.After, p.AfterKeys, err = parents(value, slices.Clone(p.After))
	case "group":
		p.Group, err = text(value)
	case "group_limit":
		p.GroupLimit, err = positive(value)
	case "max_memory":
		p.MaxMemory, err = size(value)
	}
	return err
}
