// Package proc builds the real binary and runs it as a service.
package proc

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Module is the import path of the project.
const Module = "github.com/stint/stint"

// Root returns the directory of the project's source, as seen from the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		return "", fmt.Errorf("find the source of %s; run this inside its checkout: %w", Module, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Build compiles the stint binary to path, with more flags for go build.
func Build(ctx context.Context, path string, flags ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags...)
	build := exec.CommandContext(ctx, "go", append(args, Module+"/tools/stint")...)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
