package service_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImportsPointOneWay holds the layering. The record codec is the one leaf that all may use.
func TestImportsPointOneWay(t *testing.T) {
	const module, codec = "github.com/stint/stint/", "projection/codec"
	allowed := [][]string{ // the first row that a package is under says what it may import
		{codec},
		{"projection", codec},
		{"eventlog", "eventlog"},
		{"service/protocol", codec},
		{"service/kinds", "service/protocol"},
		{"service/client", "service/protocol"},
		{"service", "service", "projection", "eventlog"},
		{"tools", "tools", "service", "projection", "eventlog"},
	}
	impure := []string{"os", "net", "sync", "syscall", "math/rand", "math/rand/v2", "crypto/rand"}
	listing := must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output())
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		importer := strings.TrimPrefix(names[0], module)
		row := slices.IndexFunc(allowed, func(row []string) bool { return strings.HasPrefix(importer, row[0]) })
		for _, name := range names[1:] {
			imported, own := strings.CutPrefix(name, module)
			if own && row >= 0 && !slices.ContainsFunc(allowed[row][1:], func(prefix string) bool { return strings.HasPrefix(imported, prefix) }) ||
				strings.HasPrefix(importer, "projection") && slices.Contains(impure, name) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}
