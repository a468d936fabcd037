package protocol

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// SocketName is the socket's name in the data directory.
const SocketName = "stint.sock"

// WithSocketPath calls use with a name for path that fits a socket address,
// however deep its directory is.
func WithSocketPath(path string, use func(short string) error) error {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
	}
	defer unix.Close(dir)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
}

// PeerCredentials asks the kernel who is at the other end of conn.
func PeerCredentials(conn *net.UnixConn) (*unix.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var cred *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		cred, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil {
		return nil, controlErr
	}
	return cred, err
}

// UserIdentity returns the identity of a local user, such as "uid:1000".
func UserIdentity(uid int) string { return "uid:" + strconv.Itoa(uid) }

// UserOf is the reverse of UserIdentity. It reports false for any other identity.
func UserOf(identity string) (uid int, ok bool) {
	digits, local := strings.CutPrefix(identity, "uid:")
	n, err := strconv.ParseUint(digits, 10, 32)
	return int(n), local && err == nil
}

// CertPrefix begins the identity of a credential's holder.
const CertPrefix = "cert:"

// CertIdentity returns the identity for a credential's name, which may have the prefix already.
func CertIdentity(name string) (string, error) {
	const longest, first = 64, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	name = strings.TrimPrefix(name, CertPrefix)
	if name == "" || len(name) > longest || !strings.Contains(first, name[:1]) || strings.Trim(name, first+"._-@") != "" {
		return "", Errorf(Invalid, "a credential's name has up to %d letters, digits and . _ - @, and begins with a letter or digit; %.80q does not", longest, name)
	}
	return CertPrefix + name, nil
}
