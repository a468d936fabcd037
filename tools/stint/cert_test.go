package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote/authority"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestAnotherMachineFromIssueToRevoke(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	credential := filepath.Join(s.Home, s.OK("cert", "issue", "gpu-1"))
	if info, err := os.Stat(credential); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the credential is %v, %v", info, err)
	}
	s.Exits(2, "cert", "issue", "gpu-1")
	s.Exits(2, "cert", "issue", "../up")
	s.Exits(5, "cert", "revoke", "gpu-2")
	s.Start("--listen", "127.0.0.1:0")
	settings := stintbin.JSON[protocol.Status](t, s.OK("status", "--json"))[0].Settings
	address := settings[slices.IndexFunc(settings, func(s protocol.Setting) bool { return s.Name == "listen" })].Value

	far := stintbin.New(t)
	far.Exits(2, "list", "--remote", address)
	far.Env = append(far.Env, "STINT_REMOTE="+address, "STINT_CREDENTIAL="+credential)
	work := func(args ...string) (ended func() string) {
		var stderr strings.Builder
		worker := far.Command(append([]string{"work"}, args...)...)
		worker.Stderr = &stderr
		if err := worker.Start(); err != nil {
			t.Fatal(err)
		}
		return func() string { _ = worker.Wait(); return stderr.String() }
	}
	commands, handler := work("--kind", "command"), work("--kind", "upper", "--", "sh", "-c", "echo busy >&2; tr a-z A-Z")

	// With no environment of its own, the job still finds its service.
	script := `"$0" progress 50% && "$0" show --json "$STINT_JOB_ID"; exit 3`
	if r := far.Exits(3, "run", "--clean-env", "--", "sh", "-c", script, far.Binary); !strings.Contains(r.Stdout, `"fraction":0.5`) || !strings.Contains(r.Stdout, `"owner":"cert:gpu-1"`) {
		t.Errorf("the command printed %q and %q", r.Stdout, r.Stderr)
	}
	s.OK("queue", "grant", "default", "cert:gpu-1")
	id := s.OK("submit", "--kind", "upper", "--payload", "abc")
	s.OK("wait", id)
	if result, logs := s.OK("result", id), s.Run("logs", id); result != "ABC" || logs.Stderr+logs.Stdout != "busy\n" {
		t.Errorf("the handler gave %q and %+v", result, logs)
	}
	far.Exits(5, "show", id)
	far.Exits(5, "explain", id)
	far.OK("explain", "1")
	far.Exits(2, "cert", "list")

	s.OK("cert", "issue", "gpu-1", "--out", "renewed.pem")
	issued := stintbin.JSON[authority.Entry](t, s.OK("cert", "list", "--json"))
	s.OK("cert", "revoke", "gpu-1", "--serial", issued[0].Serial[:12])
	for _, said := range []string{far.Exits(1, "list").Stderr, commands(), handler()} {
		if !strings.Contains(said, "forbidden") || !strings.Contains(said, "revoked") {
			t.Errorf("after the revoke it said %q", said)
		}
	}
	renewed := "--credential=" + filepath.Join(s.Home, "renewed.pem")
	if ids := far.OK("list", "--ids", renewed); ids != "1" {
		t.Errorf("the new credential sees %q", ids)
	}

	s.Stop()
	far.Exits(9, "submit", renewed, "--", "true")
	far.Exits(9, "list", renewed)
	if _, err := os.Stat(far.Dir); err == nil {
		t.Error("a local service was started in the remote one's place")
	}
}
