package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/tools/stint/stintbin"
)

// passing matches what differs from one run of the guide to the next.
var passing = regexp.MustCompile(`build [^\s,)]+|instance \w+|hash \w+|\S+:\d+\b|\S+ (submitted it|resolved attempt)|` +
	`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d\.\d+|<?\b(\d[\d.]*m?[sm])+\b|\bnow\b|pid \d+|events? +\d+(, from \d+)?( to \d+)?|^ +\d+  \d{4}\S+`)

func steady(line string) string {
	line = strings.Replace(line, ", with no wait", "", 1)
	return strings.Join(strings.Fields(passing.ReplaceAllString(regexp.MustCompile(`:\d\d\.\d{3}`).ReplaceAllString(line, ""), "_")), " ")
}

// TestInvestigationGuide runs the guide's commands in one shell. Each must succeed, and print the lines shown, in their order.
func TestInvestigationGuide(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../docs/investigating.md")
	mustDo(t, err)
	const separator = "=== next command ===\n"
	script, shown := "set -e; exec 2>&1\n", [][]string{}
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				script, shown = script+command+"echo "+separator, append(shown, []string{command})
			} else if line != "...\n" && line != "\n" {
				shown[len(shown)-1] = append(shown[len(shown)-1], line)
			}
		}
	}

	s := stintbin.New(t)
	tools, err := filepath.Abs("..")
	mustDo(t, err)
	mustDo(t, os.Symlink(tools, filepath.Join(s.Home, "tools")))
	ctx, cancel := context.WithTimeout(t.Context(), stintbin.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", script)
	shell.Dir, shell.Env, shell.WaitDelay = s.Home, append(s.Env, "GUIDE_HOME="+s.Home+"/"), time.Second // so that the clean-up knows its processes
	output, err := shell.Output()
	printed := strings.Split(string(output), separator)
	if err != nil || len(shown) < 10 {
		t.Fatalf("%v after %d of %d commands:\n%s\n%s", err, len(printed)-1, len(shown), output, fileText(s.Home, "night/stage.log"))
	}
	for i, lines := range shown {
		wanted := lines[1:]
		for line := range strings.Lines(printed[i]) {
			if len(wanted) > 0 && steady(line) == steady(wanted[0]) {
				wanted = wanted[1:]
			}
		}
		if len(wanted) > 0 {
			t.Errorf("$ %sdid not print\n%sbut\n%s", lines[0], wanted[0], printed[i])
		}
	}
}
