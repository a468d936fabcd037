package partition

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func needNamespaces(t *testing.T) {
	t.Helper()
	// The namespace that this tries goes with its process.
	said, err := exec.Command("unshare", "--net", "sh", "-c", "ip link add name near type veth peer name far && nft add table inet probe").CombinedOutput()
	if err == nil && os.Geteuid() == 0 {
		return
	}
	refuse := t.Skipf
	if os.Getenv("CI") == "true" {
		refuse = t.Fatalf
	}
	refuse("this test makes network namespaces, which needs root, iproute2 and nftables: %v: %s", err, said)
}

func shell(t *testing.T, format string, args ...any) {
	t.Helper()
	script := fmt.Sprintf(format, args...)
	if said, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
}

// host is a network namespace. It reaches nothing but what it is wired to.
type host string

func newHost(t *testing.T) host {
	h := host("stint-test-" + strings.ToLower(rand.Text()[:10]))
	shell(t, "ip netns add %s", h)
	t.Cleanup(func() { shell(t, "ip netns delete %s", h) })
	shell(t, `ip netns exec %s nft 'add table inet cuts; add set inet cuts cut { type ifname; }
		add chain inet cuts input { type filter hook input priority 0; }; add rule inet cuts input iifname @cut drop'`, h)
	return h
}

// cable joins a worker's host to the service's.
type cable struct {
	t               *testing.T
	name            string
	service, worker host
	// address is the service's end.
	address string
}

func newCable(t *testing.T, service host, n int) *cable {
	c := &cable{t: t, name: fmt.Sprint("cable", n), service: service, worker: newHost(t), address: fmt.Sprintf("10.0.%d.1", n)}
	shell(t, `ip -n %[1]s link add name %[3]s type veth peer name %[3]s netns %[2]s
		ip -n %[1]s address add 10.0.%[4]d.1/24 dev %[3]s; ip -n %[1]s link set %[3]s up
		ip -n %[2]s address add 10.0.%[4]d.2/24 dev %[3]s; ip -n %[2]s link set %[3]s up`, service, c.worker, c.name, n)
	return c
}

// direction says which packets a cut drops.
type direction int

const (
	toService direction = 1 << iota
	toWorker
	bothWays = toService | toWorker
)

// cut drops packets where they arrive, so that no sender is told. It returns what mends the cable.
func (c *cable) cut(lost direction) (heal func()) {
	change := func(verb string) {
		for way, end := range map[direction]host{toService: c.service, toWorker: c.worker} {
			if lost&way != 0 {
				shell(c.t, "ip netns exec %s nft %s element inet cuts cut '{ %s }'", end, verb, c.name)
			}
		}
	}
	change("add")
	return func() { change("delete") }
}
