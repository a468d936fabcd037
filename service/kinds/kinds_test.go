package kinds_test

import (
	"strings"
	"testing"

	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
)

func TestResults(t *testing.T) {
	for _, c := range [][3]string{
		{"double", "21", "42"},
		{"double", "\ufeff 21\r\n", "42"},
		{"double", "4294967295", "8589934590"},
		{"checksum", "", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
	} {
		kind, _ := kinds.Lookup(c[0])
		if refusal := kind.Check([]byte(c[1])); refusal != nil {
			t.Fatal(refusal)
		}
		if got, err := kind.Compute([]byte(c[1])); err != nil || string(got) != c[2] {
			t.Errorf("%s of %q: got %q, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	command := func(dir string, env []string, argv ...string) string {
		return string((&protocol.Command{Argv: argv, Dir: dir, Env: env}).Payload())
	}
	for _, c := range [][3]string{
		{"double", "4294967296", `not "4294967296"`},
		{"double", "-1", `not "-1"`},
		{"double", "", `not ""`},
		{"command", "ls -l", "not a command"},
		{"command", command("/", nil), "argv is empty"},
		{"command", command("/", nil, ""), "name is empty"},
		{"command", command("/", nil, "ls", "a\x00b"), "argv[1] contains a NUL"},
		{"command", command("here", nil, "ls"), `absolute path, not "here"`},
		{"command", command("/", []string{"A=1", "=2"}, "ls"), "env[1] is not of the form NAME=value"},
		{"command", command("/", []string{"A=\x00"}, "ls"), "env[0] contains a NUL"},
		{"command", command("/", nil, "ls", strings.Repeat("x", kinds.MaxArgument+1)), "too_large: argv[1]"},
	} {
		kind, _ := kinds.Lookup(c[0])
		if refusal := kind.Check([]byte(c[1])); refusal == nil || !strings.Contains(refusal.Error(), c[2]) {
			t.Errorf("%s of %.40q: got %v, want a mention of %s", c[0], c[1], refusal, c[2])
		}
	}
}
