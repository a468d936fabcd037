// Package stintbin lets any package's tests use the real stint binary: it builds
// it, runs commands, and starts, kills and restarts a service on a scratch directory.
package stintbin

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const mainPackage = "github.com/stint/stint/tools/stint"

var (
	// startDir is inside the module, wherever a test goes later.
	startDir, _ = os.Getwd()

	mu       sync.Mutex
	binaries = map[string]string{} // by build flags
	janitors []io.Closer           // kept, so that the collector does not close them
)

// Path returns the binary, which any user can run. It is built once a test process
// for each list of `go build` flags, and removed when the process ends.
func Path(t testing.TB, buildFlags ...string) string {
	t.Helper()
	path, err := Build(buildFlags...)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Build is Path for callers that have no test at hand.
func Build(buildFlags ...string) (string, error) {
	mu.Lock()
	defer mu.Unlock()
	key := strings.Join(buildFlags, "\x00")
	if path, built := binaries[key]; built {
		return path, nil
	}
	dir, err := processTempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "stint")
	build := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", path}, buildFlags...), mainPackage)...)
	build.Dir = startDir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build stint: %w\n%s", err, output)
	}
	binaries[key] = path
	return path, os.Chmod(path, 0o755)
}

// processTempDir makes a directory that goes when this process does, even by a panic or a time-out.
func processTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "stintbin")
	if err != nil {
		return "", err
	}
	janitor := exec.Command("sh", "-c", `read -r _; rm -rf "$0"`, dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := janitor.StdinPipe()
	if err != nil {
		return "", err
	}
	janitors = append(janitors, pipe)
	if err := janitor.Start(); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}
