package limits

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start starts a service that collects garbage early, so that garbage does not hide a leak.
// With root, other users can reach it.
func start(t *testing.T, flags ...string) *stintbin.Service {
	s := stintbin.New(t)
	s.Socket = filepath.Join(s.Home, protocol.SocketName)
	s.Env = append(s.Env, "GOGC=25", "STINT_SOCKET="+s.Socket)
	s.Start(append([]string{"--shared"}, flags...)...)
	return s
}

// statusBytes reads a size from a process's status. It is 0 if the process has ended.
func statusBytes(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	return must(strconv.ParseInt(string(match[1]), 10, 64)) << 10
}

// usage has a sample after each cycle, of the service together with its runner and slots.
type usage struct{ memory, descriptors, disk []int64 }

func (u *usage) sample(s *stintbin.Service) {
	var memory, descriptors, disk int64
	for _, pid := range s.Processes() {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		memory, descriptors = memory+statusBytes(pid, "RssAnon"), descriptors+int64(len(open))
	}
	_ = filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			disk += info.Size()
		}
		return nil
	})
	u.memory, u.descriptors, u.disk = append(u.memory, memory), append(u.descriptors, descriptors), append(u.disk, disk)
}

// cycle repeats some work, and fails unless memory and descriptors level off.
func cycle(t *testing.T, s *stintbin.Service, times int, work func()) (u usage) {
	for range times {
		work()
		u.sample(s)
	}
	level(t, "memory", u.memory, 1.25, 2<<20)
	level(t, "descriptors", u.descriptors, 1, 2)
	return u
}

// level holds the lowest of the last third against the highest of the first. A passing peak
// cannot fail that, and steady growth cannot pass it.
func level(t *testing.T, what string, samples []int64, ratio float64, slack int64) {
	third := len(samples) / 3
	early, late := slices.Max(samples[:third]), slices.Min(samples[len(samples)-third:])
	t.Logf("%s: at most %d early, at least %d late", what, early, late)
	if early == 0 || late > int64(float64(early)*ratio)+slack {
		t.Errorf("%s did not level off: %v", what, samples)
	}
}

func wantRefusal(t *testing.T, err error, code protocol.Code, says string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Fatalf("got %v, want %s that names %q", err, code, says)
	}
}

// dialAs connects as a user, by changing the identity of one thread for that long.
func dialAs(uid int, socket string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		const unchanged = ^uintptr(0)
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, uintptr(uid), unchanged); errno != 0 {
			err = errno
			return
		}
		conn, err = net.Dial("unix", socket)
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, uintptr(os.Getuid()), unchanged); errno == 0 {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return conn, err
}

func frame(request protocol.Request) []byte {
	data, tooLarge := protocol.AppendFrame(nil, new(codec.Coder), request.Op(), 1, request)
	if tooLarge != nil {
		panic(tooLarge)
	}
	return data
}

// firstAnswer returns the refusal in the next frame, or nil if it has none.
func firstAnswer(conn net.Conn) error {
	must(0, conn.SetReadDeadline(time.Now().Add(stintbin.Patience)))
	granted := errors.New("granted")
	err := (&protocol.Framer{Wanted: func(protocol.Op) bool { return true }, Handle: func(header protocol.Header, body []byte) error {
		if header.Op != protocol.OpError {
			return granted
		}
		refusal := new(protocol.Error)
		must(0, protocol.NewReplyDecoder().Decode(body, refusal))
		return refusal
	}}).ReadAll(conn)
	if errors.Is(err, granted) {
		return nil
	}
	return err
}

// crowd opens so many connections, and returns those that are served and the refusals of the others.
func crowd(s *stintbin.Service, uid, clients int) (served []net.Conn, refusals []error) {
	for range clients {
		conn := must(dialAs(uid, s.Socket))
		_, _ = conn.Write(frame(&protocol.GetStatus{})) // a refused one may be closed already, and still has its answer
		if err := firstAnswer(conn); err != nil {
			refusals = append(refusals, err)
			must(0, conn.Close())
		} else {
			served = append(served, conn)
		}
	}
	return served, refusals
}

func closeAll(conns []net.Conn) {
	for _, conn := range conns {
		must(0, conn.Close())
	}
}
