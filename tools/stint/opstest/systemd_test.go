package opstest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/tools/stint/stintbin"
)

func forEachUnit(t *testing.T, test func(t *testing.T, scope, unit string)) {
	t.Parallel()
	for _, scope := range []string{"system", "user"} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			test(t, scope, read(t, filepath.Join("../../release/systemd", scope, "stint.service")))
		})
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("this test needs systemd-analyze, from Debian's systemd package")
	}
	forEachUnit(t, func(t *testing.T, scope, unit string) {
		// It exits 0 after most mistakes, so any word from it counts.
		complaints := func(unit string) (lines []string) {
			dir := t.TempDir()
			path := filepath.Join(dir, "stint.service")
			check(t, os.WriteFile(path, []byte(strings.Replace(unit, "ExecStart=stint", "ExecStart="+stintbin.Path(t), 1)), 0o644))
			verify := exec.Command("systemd-analyze", "verify", "--"+scope, "--man=no", path)
			verify.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}
			said, err := verify.CombinedOutput()
			if err != nil {
				lines = append(lines, fmt.Sprintf("%v: %s", err, said))
			}
			for line := range strings.Lines(string(said)) {
				before254 := strings.Contains(line, "Unknown key") && strings.Contains(line, "'DelegateSubgroup'")
				if strings.Contains(line, "stint.service") && !before254 {
					lines = append(lines, line)
				}
			}
			return lines
		}
		same(t, "complaints", complaints(unit), nil)
		same(t, "complaints about a slip", len(complaints(strings.Replace(unit, "KillMode=process", "KillMode=main", 1))), 1)
	})
}

// manager stands in for systemd: it starts a unit's command with scratch directories, and hears its notifications.
type manager struct {
	t *testing.T
	*stintbin.Service
	settings map[string]string
	notified net.PacketConn
}

func newManager(t *testing.T, unit string) *manager {
	m := &manager{t: t, Service: stintbin.New(t), settings: map[string]string{}}
	unit = strings.NewReplacer("%S", m.Home+"/lib", "%t", m.Home+"/run", "%E", m.Home+"/.config").Replace(unit)
	for line := range strings.Lines(unit) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		m.settings[name] = value
	}
	m.Env, m.Dir = []string{"HOME=" + m.Home, "PATH=" + os.Getenv("PATH"), "SCRATCH=" + m.Home + "/"}, m.Home+"/.local/state/stint"
	if runtime := m.settings["RuntimeDirectory"]; runtime != "" {
		check(t, os.MkdirAll(filepath.Join(m.Home, "run", runtime), 0o755))
		m.Dir = filepath.Join(m.Home, "lib", m.settings["StateDirectory"])
		m.Env = append(m.Env, "STINT_SOCKET="+m.Home+"/run/stint/stint.sock")
	}
	var err error
	m.notified, err = net.ListenPacket("unixgram", filepath.Join(m.Home, "notify"))
	check(t, err)
	t.Cleanup(func() { _ = m.notified.Close() })
	return m
}

func (m *manager) configure(toml string) {
	check(m.t, os.MkdirAll(m.Home+"/.config/stint", 0o755))
	check(m.t, os.WriteFile(m.Home+"/.config/stint/config.toml", []byte(toml), 0o644))
}

func (m *manager) command() *exec.Cmd {
	cmd := m.Command(strings.Fields(m.settings["ExecStart"])[1:]...)
	cmd.Env = []string{"NOTIFY_SOCKET=" + m.notified.LocalAddr().String(), "HOME=" + m.Home}
	if own := m.settings["Environment"]; own != "" {
		cmd.Env[1] = own // the system's has no home to find its settings in
	}
	return cmd
}

func (m *manager) hears(want string) {
	m.t.Helper()
	check(m.t, m.notified.SetReadDeadline(time.Now().Add(stintbin.Patience)))
	message := make([]byte, 100)
	n, _, err := m.notified.ReadFrom(message)
	check(m.t, err)
	same(m.t, "the notification", string(message[:n]), want)
}

func (m *manager) start() (stop func()) {
	cmd := m.command()
	check(m.t, cmd.Start())
	m.hears("READY=1")
	return func() {
		check(m.t, cmd.Process.Signal(syscall.SIGTERM))
		m.hears("STOPPING=1")
		check(m.t, cmd.Wait())
		if m.settings["RuntimeDirectory"] != "" {
			same(m.t, "RuntimeDirectoryPreserve", m.settings["RuntimeDirectoryPreserve"], "yes")
		}
	}
}

func (m *manager) failsForGood(code string) {
	m.t.Helper()
	cmd := m.command()
	said, _ := cmd.CombinedOutput()
	same(m.t, "the exit status after "+string(said), fmt.Sprint(cmd.ProcessState.ExitCode()), code)
	same(m.t, "it prevents a restart", slices.Contains(strings.Fields(m.settings["RestartPreventExitStatus"]), code), true)
}

func TestAUnitsCommandIsReadyRestartsAroundJobsAndDoesNotLoop(t *testing.T) {
	forEachUnit(t, func(t *testing.T, _, unit string) {
		m := newManager(t, unit)
		same(t, "what this test takes systemd to do", []string{m.settings["Type"], m.settings["KillMode"]}, []string{"notify", "process"})
		m.configure(`drain = "0s"` + "\nslots = 7")
		stop := m.start()
		same(t, "slots, asked at once", status(t, m.Service).Slots, 7)
		id, release := startHeldJob(t, m.Service, "go")
		stop()
		stop = m.start()
		release()
		finishesItsFirstAttempt(t, m.Service, id)
		stop()

		m.configure("slot = 7")
		m.failsForGood("2")
		m.configure("")
		check(t, os.RemoveAll(filepath.Join(m.Dir, "log")))
		m.failsForGood("10")
	})
}
