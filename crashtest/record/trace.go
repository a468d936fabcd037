package record

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
)

// Trace is what one run of a build with crash points set out to commit, whether or not it got there.
type Trace struct {
	Commits []Commit
	// DiedAtPoint says that the run reached the point that it was armed for.
	DiedAtPoint bool
}

// Commit is encoded events, from a sequence number on.
type Commit struct {
	First  uint64
	Events [][]byte
}

// Last is the sequence number of the commit's last event.
func (c Commit) Last() uint64 { return c.First + uint64(len(c.Events)) - 1 }

// TakeTrace reads and removes the file that STINT_CRASH_TRACE named.
func TakeTrace(path string) (trace Trace, err error) {
	const headerBytes = 12
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return trace, nil
	}
	// A record that a kill cut short never reached the log.
	for len(data) >= headerBytes && len(data)-headerBytes >= int(binary.LittleEndian.Uint32(data[8:])) {
		commit := Commit{First: binary.LittleEndian.Uint64(data)}
		body := data[headerBytes:][:binary.LittleEndian.Uint32(data[8:])]
		for data = data[headerBytes+len(body):]; len(body) > 0; {
			length, n := binary.Uvarint(body)
			commit.Events, body = append(commit.Events, body[n:][:length]), body[n:][length:]
		}
		if commit.First == 0 {
			trace.DiedAtPoint = true
		} else {
			trace.Commits = append(trace.Commits, commit)
		}
	}
	return trace, errors.Join(err, os.Remove(path))
}
