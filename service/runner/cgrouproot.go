package runner

import (
	"errors"
	"fmt"
	"hash/crc64"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
)

// The groups, beneath the one that the service was given:
//
//	service/              v2 only: the service, put there by whoever started it
//	stint-SOCKETHASH-PID/ a runner and its slots; handed to the runner's user
//	  runner/             v2 only, where a group has either processes or limited children
//	  job-ID-ATTEMPT/     a job with a memory limit
const (
	cgroupMount  = "/sys/fs/cgroup"
	serviceLeaf  = "service"
	runnerLeaf   = "runner"
	runnerPrefix = "stint-"
)

// cgroupRoot is where one service makes its runners' groups.
type cgroupRoot struct {
	cgroup
	// home is the group that the service is in.
	home cgroup
	// prefix starts the names of this service's runners, and of its predecessors'.
	prefix string
}

func findCgroupRoot(socket string) (*cgroupRoot, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, fmt.Errorf("this machine has no cgroups: %w", err)
	}
	return openCgroupRoot(memoryCgroup(cgroupMount, string(membership)), socket)
}

// memoryCgroup picks from the lines of /proc/self/cgroup the group that governs memory.
func memoryCgroup(mount, membership string) cgroup {
	unified := cgroup{Path: mount, Unified: true}
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch controllers, path, _ := strings.Cut(rest, ":"); {
		case slices.Contains(strings.Split(controllers, ","), "memory"):
			return cgroup{Path: filepath.Join(mount, controllers, path)}
		case controllers == "":
			unified.Path = filepath.Join(mount, path)
		}
	}
	return unified
}

func openCgroupRoot(home cgroup, socket string) (*cgroupRoot, error) {
	const advice = "run the service under systemd 254 or later with Delegate=yes and DelegateSubgroup=" + serviceLeaf
	root := &cgroupRoot{
		cgroup: home, home: home,
		prefix: fmt.Sprintf("%s%x-", runnerPrefix, crc64.Checksum([]byte(socket), crc64.MakeTable(crc64.ECMA))),
	}
	if home.Unified && filepath.Base(home.Path) == serviceLeaf {
		root.cgroup = home.parent()
	}
	if err := unix.Access(root.Path, unix.W_OK); err != nil {
		return nil, fmt.Errorf("the service may not make cgroups in %s (%w); %s", root.Path, err, advice)
	}
	if root.Unified {
		if err := root.set("cgroup.subtree_control", "+memory"); err != nil {
			return nil, fmt.Errorf("the memory controller is not delegated to the service (%w); %s", err, advice)
		}
	}
	return root, nil
}

// sweep clears away the groups of runners that died while no service was watching.
func (r *cgroupRoot) sweep() {
	entries, _ := os.ReadDir(r.Path) // the next service tries again
	for _, entry := range entries {
		name := entry.Name()
		pid, err := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
		if err != nil || !strings.HasPrefix(name, runnerPrefix) || running(pid) {
			continue
		}
		if strings.HasPrefix(name, r.prefix) {
			r.child(name).destroy()
		} else {
			r.child(name).remove() // another service's processes are not ours to kill
		}
	}
}

// runnerCgroup holds a runner and everything that it starts.
type runnerCgroup struct {
	cgroup
	// Home is the group that the runner was born in.
	Home cgroup
}

// enclose moves a new runner into a group of its own, in which its user may make more.
func (r *cgroupRoot) enclose(pid, uid int) (*runnerCgroup, error) {
	g := r.child(r.prefix + strconv.Itoa(pid))
	if err := g.create(); err != nil {
		return nil, err
	}
	var err error
	leaf, moves := g, "tasks"
	if g.Unified {
		leaf, moves = g.child(runnerLeaf), "cgroup.procs"
		err = errors.Join(leaf.create(), g.set("cgroup.subtree_control", "+memory"))
	}
	err = errors.Join(err, os.Chmod(g.Path, 0o755), os.Chown(g.Path, uid, -1), os.Chown(filepath.Join(g.Path, moves), uid, -1))
	if err == nil {
		err = leaf.set("cgroup.procs", strconv.Itoa(pid))
	}
	if err != nil {
		g.remove()
		return nil, err
	}
	return &runnerCgroup{cgroup: g, Home: r.home}, nil
}

// leave removes the group of a runner that is about to exit, perhaps after its service.
// Another user's runner may not, and leaves that to this service or the next.
func (g *runnerCgroup) leave() {
	if g.Home.set("cgroup.procs", "0") == nil {
		g.remove()
	}
}

// limit makes the group of a job that has a memory limit. A nil g has none to give.
func (g *runnerCgroup) limit(job *protocol.Assignment) (cgroup, error) {
	if g == nil {
		return cgroup{}, errors.New("this worker has no cgroup")
	}
	limited := g.child(fmt.Sprintf("job-%d-%d", job.ID, job.Attempt))
	if err := limited.create(); err != nil {
		return cgroup{}, err
	}
	if err := limited.bound(job.MaxMemory); err != nil {
		limited.remove()
		return cgroup{}, err
	}
	return limited, nil
}
