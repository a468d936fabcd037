package httpapi_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
)

// need finds a program that only some machines have. CI must have them all.
func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", program)
	} else if err != nil {
		t.Skipf("this test needs %s", program)
	}
}

// run runs a program that finds the service and stint.py as a user's would.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "STINT_DIR="+dir, "STINT_SOCKET=", "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH="+must(filepath.Abs("../../docs/python")))
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", argv[0], err, output)
	}
	return string(output)
}

// runGuide runs the guide's examples in one language. A line that is all comment shows part of the output.
func runGuide(t *testing.T, language string, interpreter ...string) {
	var script string
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../../docs/http.md")), -1) {
		script += string(block[1])
	}
	shown := regexp.MustCompile(`(?m)^# (.*)$`).FindAllStringSubmatch(script, -1)
	if len(shown) == 0 {
		t.Fatalf("the guide shows no output in %s", language)
	}
	output := run(t, start(t).Config.Dir, append(interpreter, script)...)
	rest := output
	for _, line := range shown {
		var found bool
		if _, rest, found = strings.Cut(rest, line[1]); !found {
			t.Fatalf("the output lacks %s in its place:\n%s", line[1], output)
		}
	}
}

func TestTheGuidesCurlCommands(t *testing.T) {
	need(t, "curl")
	runGuide(t, "sh", "sh", "-ec")
}

func TestTheGuidesPythonExample(t *testing.T) {
	need(t, "python3")
	runGuide(t, "python", "python3", "-c")
}

func TestPythonClientAndWorker(t *testing.T) {
	need(t, "python3")
	deep := filepath.Join(t.TempDir(), strings.Repeat("deep", 40))
	r := start(t, func(c *service.Config) {
		_ = os.Remove(c.Dir)
		c.Dir, c.Socket = deep, filepath.Join(deep, "stint.sock")
	})
	run(t, r.Config.Dir, "python3", "testdata/client_test.py")
}
