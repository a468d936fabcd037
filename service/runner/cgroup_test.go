package runner

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMemoryCgroupIsFoundInBothHierarchies(t *testing.T) {
	for membership, want := range map[string]cgroup{
		"0::/system.slice/stint.service/service\n": {"/cg/system.slice/stint.service/service", true},
		"5:cpu,cpuacct:/x\n4:memory:/a:b\n0::/c\n": {"/cg/memory/a:b", false},
	} {
		if got := memoryCgroup("/cg", membership); got != want {
			t.Errorf("%q: got %v, want %v", membership, got, want)
		}
	}
}

func TestAnUndelegatedCgroupIsRefusedWithAdvice(t *testing.T) {
	if _, err := openCgroupRoot(cgroup{t.TempDir(), true}, "socket"); err == nil || !strings.Contains(err.Error(), "Delegate=yes") {
		t.Errorf("got %v", err)
	}
}

// This needs no controller, so it also runs where memory belongs to v1.
func TestAProcessIsBornInItsUnifiedCgroupAndEndsWithIt(t *testing.T) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	_, own, _ := strings.Cut(string(membership), "0::")
	var g cgroup
	for _, mount := range []string{cgroupMount, cgroupMount + "/unified"} {
		var fs unix.Statfs_t
		if unix.Statfs(mount, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC {
			g = memoryCgroup(mount, "0::"+own).child(fmt.Sprint("stint-test-", os.Getpid()))
		}
	}
	if err := g.create(); err != nil {
		t.Skipf("this test needs a v2 cgroup that it may write to: %v", err)
	}
	defer g.destroy()
	job, attributes, pid := g.child("job"), new(syscall.SysProcAttr), 0
	if err := job.create(); err != nil {
		t.Fatal(err)
	}
	if err := job.spawn(attributes, func() (err error) {
		pid, err = syscall.ForkExec("/bin/sleep", []string{"sleep", "60"}, &syscall.ProcAttr{Sys: attributes})
		return err
	}); err != nil {
		t.Fatal(err)
	}
	if got := job.words("cgroup.procs"); len(got) != 1 || got[0] != fmt.Sprint(pid) {
		t.Errorf("the group holds %v, want process %d", got, pid)
	}
	g.destroy()
	var status unix.WaitStatus
	if _, err := unix.Wait4(pid, &status, 0, nil); err != nil || status.Signal() != unix.SIGKILL {
		t.Errorf("the process ended with %#x, %v", status, err)
	}
	if _, err := os.Stat(g.Path); err == nil {
		t.Errorf("%s is still there", g.Path)
	}
}
