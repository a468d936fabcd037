package kinds

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
)

// MaxArgument is the longest argument or NAME=value pair that the kernel passes to a
// program: MAX_ARG_STRLEN, less the closing NUL.
var MaxArgument = 32*os.Getpagesize() - 1

// command runs a program. Its payload is a protocol.Command.
var command = Kind{Check: checkCommand}

func checkCommand(payload []byte) *protocol.Error {
	c, err := protocol.ParseCommand(payload)
	switch {
	case err != nil:
		return protocol.Errorf(protocol.Invalid, "the payload is not a command: %v", err)
	case len(c.Argv) == 0:
		return protocol.Errorf(protocol.Invalid, "the command's argv is empty")
	case c.Argv[0] == "":
		return protocol.Errorf(protocol.Invalid, "the command's program name is empty")
	case !filepath.IsAbs(c.Dir):
		return protocol.Errorf(protocol.Invalid, "the command's directory must be an absolute path, not %.80q", c.Dir)
	case strings.ContainsRune(c.Dir, 0):
		return protocol.Errorf(protocol.Invalid, "the command's directory contains a NUL byte")
	case len(c.Dir) >= unix.PathMax:
		return protocol.Errorf(protocol.TooLarge, "the command's directory is %d bytes long, and the kernel takes at most %d", len(c.Dir), unix.PathMax-1)
	}
	for i, pair := range c.Env {
		// The text may be a secret, so the refusal gives its place.
		if strings.IndexByte(pair, '=') < 1 {
			return protocol.Errorf(protocol.Invalid, "env[%d] is not of the form NAME=value", i)
		}
	}
	if refusal := checkStrings("argv", c.Argv); refusal != nil {
		return refusal
	}
	return checkStrings("env", c.Env)
}

func checkStrings(list string, values []string) *protocol.Error {
	for i, value := range values {
		if len(value) > MaxArgument {
			return protocol.Errorf(protocol.TooLarge, "%s[%d] is %d bytes, and the kernel takes at most %d; pass it on stdin or in a file", list, i, len(value), MaxArgument)
		}
		if strings.ContainsRune(value, 0) {
			return protocol.Errorf(protocol.Invalid, "%s[%d] contains a NUL byte", list, i)
		}
	}
	return nil
}
