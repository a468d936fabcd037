package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// richestAccount returns the uid, other than root, that is in the most groups.
func richestAccount(t *testing.T) (uid int, groups string) {
	t.Helper()
	for line := range strings.Lines(contentOf("/etc", "passwd")) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] != "0" {
			out, _ := exec.Command("id", "-G", fields[0]).Output()
			if len(strings.Fields(string(out))) > len(strings.Fields(groups)) {
				uid, _ = strconv.Atoi(fields[2])
				groups = strings.TrimSpace(string(out))
			}
		}
	}
	if uid == 0 {
		t.Fatal("this machine has no account but root")
	}
	return uid, groups
}

func TestEachUsersCommandsRunAsThatUser(t *testing.T) {
	t.Parallel()
	stintbin.NeedRoot(t)
	s := stintbin.StartShared(t)
	known, groups := richestAccount(t)
	for uid, groups := range map[int]string{known: groups, 61001: "65534"} {
		user := s.As(uid)
		if got := strings.Split(user.OK("run", "--", "sh", "-c", "id -u; id -G"), "\n"); got[0] != strconv.Itoa(uid) ||
			!slices.Equal(slices.Sorted(strings.FieldsSeq(got[1])), slices.Sorted(strings.FieldsSeq(groups))) {
			t.Errorf("user %d, of the groups %s, ran as %q", uid, groups, got)
		}
		user.Exits(2, "run", "--", "ls", s.Dir)
		user.OK("wait", user.OK("submit", "--kind", "double", "--payload", "1"))
	}

	runners := processesAs(s, "runner")
	if len(runners) != 3 {
		t.Fatalf("there are %d runners for root and two users", len(runners))
	}
	for _, pid := range runners {
		proc := "/proc/" + strconv.Itoa(pid)
		links, _ := filepath.Glob(proc + "/fd/*")
		for _, link := range append(links, proc+"/cwd") {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, s.Home) {
				t.Errorf("%s is the service's %s", link, target)
			}
		}
		if env := contentOf(proc, "environ"); strings.Contains(env, s.Home) {
			t.Errorf("runner %d has the service's environment: %q", pid, env)
		}
	}
}

func TestUsersShareTheSlots(t *testing.T) {
	t.Parallel()
	stintbin.NeedRoot(t)
	s := stintbin.StartShared(t, "--slots", "2")
	greedy, modest := s.As(61002), s.As(61003)
	modest.OK("run", "--", "true") // so that both have a runner
	var backlog []string
	for range 5 {
		backlog = append(backlog, greedy.OK("submit", "--", "sleep", "600"))
	}
	s.Await(backlog[0], protocol.Running)
	s.Await(backlog[1], protocol.Running)
	id := modest.OK("submit", "--", "sleep", "600")
	if state := s.Job(id).State; state != protocol.Accepted {
		t.Fatalf("with both slots taken, a third job is %s", state)
	}
	greedy.Run("cancel", backlog[0])
	stintbin.Eventually(t, "the freed slot to be taken", func() bool { return s.Job(id).Attempt+s.Job(backlog[2]).Attempt > 0 })
	if s.Job(id).State != protocol.Running || s.Job(backlog[2]).Attempt > 0 {
		t.Errorf("the freed slot went to the user who already had one:\n%s", s.OK("list"))
	}
}

// needMemoryLimits skips where the service has no cgroup, except in CI as root, where it must have one.
func needMemoryLimits(t *testing.T, s *stintbin.Service) {
	t.Helper()
	if r := s.Run("run", "--max-memory", "64MiB", "--", "true"); r.Code != 0 {
		if os.Getenv("CI") == "true" || !strings.Contains(r.Stderr, "--max-memory cannot be enforced") {
			t.Fatal(r.Stderr)
		}
		t.Skip(r.Stderr)
	}
}

// ownCgroup is a script that prints the directory of its memory cgroup.
const ownCgroup = `sed -n 's|^[0-9]*:memory:|/sys/fs/cgroup/memory|p; s|^0::|/sys/fs/cgroup|p' /proc/self/cgroup | head -1`

func TestMaxMemoryIsEnforcedForEveryUser(t *testing.T) {
	t.Parallel()
	stintbin.NeedRoot(t)
	s := stintbin.StartShared(t)
	needMemoryLimits(t, s)
	const hog = "dd if=/dev/zero of=/dev/null bs=64M count=1"
	for _, user := range []*stintbin.User{&s.User, s.As(61004)} {
		for _, script := range []string{"exec " + hog, hog + "; true"} {
			job := s.Await(user.OK("submit", "--max-memory", "16MiB", "--", "sh", "-c", script), protocol.Failed)
			if !strings.Contains(job.Reason, "memory limit of 16 MiB") {
				t.Errorf("%s: the reason is %q", script, job.Reason)
			}
		}
		user.OK("run", "--", "sh", "-c", hog) // the slot is not left under the limit
		group := user.OK("run", "--max-memory", "256MiB", "--", "sh", "-c", hog+" && "+ownCgroup)
		if _, err := os.Stat(filepath.Dir(group)); err != nil || !strings.Contains(group, "/job-") {
			t.Errorf("the job ran in %q (%v)", group, err)
		}
		if _, err := os.Stat(group); err == nil {
			t.Errorf("%s was left behind", group)
		}
		s.Await(user.OK("submit", "--max-memory", "4KiB", "--", "true"), protocol.Failed)
	}
}

func TestACgroupHoldsTheTreeWhenRunnerAndSlotDieTogether(t *testing.T) {
	t.Parallel()
	stintbin.NeedRoot(t)
	for _, serviceToo := range []bool{false, true} {
		s := stintbin.Start(t)
		needMemoryLimits(t, s)
		id := s.OK("submit", "--max-memory", "64MiB", "--", "sh", "-c", ownCgroup+" >group\n"+stubbornTree)
		tree, both := awaitPids(t, s.Home, 3), append(processesAs(s, "slot"), processesAs(s, "runner")...)
		signalAll(t, syscall.SIGSTOP, both) // so that neither acts on the other's death
		if serviceToo {
			s.Kill()
		}
		signalAll(t, syscall.SIGKILL, both)
		if serviceToo {
			awaitGone(t, both...)
			s.Start("--lease", "1s")
		}
		s.Await(id, protocol.Unknown)
		awaitGone(t, tree...)
		stintbin.Eventually(t, "the runner's cgroup to go", func() bool {
			_, err := os.Stat(filepath.Dir(strings.TrimSpace(contentOf(s.Home, "group"))))
			return os.IsNotExist(err)
		})
	}
}
