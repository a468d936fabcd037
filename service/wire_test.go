package service_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func rawFrame(version, op uint16, length uint32, body string) []byte {
	header := binary.BigEndian.AppendUint16([]byte("STNT"), version)
	header = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(header, op), length)
	return append(binary.BigEndian.AppendUint64(header, 7), body...)
}

// exchange sends bytes, and returns the error in the reply, or nil.
func exchange(conn net.Conn, data []byte) error {
	must(conn.Write(data))
	header := make([]byte, protocol.HeaderSize)
	must(io.ReadFull(conn, header))
	body := make([]byte, binary.BigEndian.Uint32(header[8:]))
	must(io.ReadFull(conn, body))
	if protocol.Op(binary.BigEndian.Uint16(header[6:])) != protocol.OpError {
		return nil
	}
	refusal := new(protocol.Error)
	return errors.Join(new(codec.Coder).Decode(body, refusal), refusal)
}

func TestBadFramesAreRefusedByName(t *testing.T) {
	r := start(t)
	id := r.submit(client.Spec{})
	for _, row := range []struct {
		data   []byte
		code   protocol.Code
		says   string
		usable bool
	}{
		{[]byte("GET"), protocol.Invalid, "wrong magic", false},
		{rawFrame(9, 1, 0, ""), protocol.Unsupported, "version 9", false},
		{rawFrame(1, 1, 0xffffffff, ""), protocol.TooLarge, "4294967295 bytes", false},
		{rawFrame(1, 999, 100_000, strings.Repeat("x", 100_000)), protocol.Unsupported, "kind 999", true},
		{rawFrame(1, 1, 8, "\x91\x91\x92\xa0\xc6\xff\xff\xff"), protocol.Invalid, "malformed", true},
		{rawFrame(1, 30, 2, "\x91\x01"), protocol.Unsupported, "newer", true},
		{rawFrame(1, 1, 5004, "\x91\xdc\x13\x88"+strings.Repeat("\x90", 5000)), protocol.TooLarge, "a list of 5000", true},
	} {
		conn := must(net.Dial("unix", r.Config.Socket))
		err := exchange(conn, row.data)
		if r.refused(err, row.code); !strings.Contains(err.Error(), row.says) {
			t.Errorf("%v does not say %q", err, row.says)
		}
		if row.usable {
			r.ok(exchange(conn, rawFrame(1, uint16(protocol.OpGetStatus), 1, "\x90")))
		} else if rest := must(io.ReadAll(conn)); len(rest) > 0 {
			t.Errorf("%q came after %v", rest, err)
		}
		r.ok(conn.Close())
	}
	r.is(id, client.Accepted)
}

func TestOneBadJobDoesNotSpoilItsBatch(t *testing.T) {
	r := start(t)
	jobs := []protocol.Spec{
		{Kind: "task", Key: "1", Payload: make([]byte, protocol.MaxPayload)},
		{Kind: "task", Key: "2", Payload: make([]byte, protocol.MaxPayload+1)},
		{Kind: "task", Key: "3", Queue: "a\x1b[2J"},
		{Kind: "task", Key: "4", Priority: 1 << 20},
		{Kind: "task", Key: "5", After: []uint64{99}},
		{Kind: "task", Key: "1"},
		{Kind: "task", Key: "6"},
	}
	var reply protocol.Answers
	r.ok(r.Client.Call(r.ctx, &protocol.Submit{Jobs: jobs}, &reply))
	for i, want := range []protocol.Code{protocol.TooLarge, protocol.Invalid, protocol.Invalid, protocol.NotFound, protocol.Conflict} {
		r.refused(reply.Jobs[i+1].Err, want)
	}
	equal(t, "ids", [2]uint64{reply.Jobs[0].ID, reply.Jobs[6].ID}, [2]uint64{1, 2})
}

func TestASecondServiceTakesNeitherTheDirectoryNorTheSocket(t *testing.T) {
	r := start(t)
	if err := service.Run(r.ctx, r.Config); !errors.Is(err, eventlog.ErrLocked) {
		t.Errorf("the same directory: %v", err)
	}
	other := r.Config
	other.Dir = t.TempDir()
	if err := service.Run(r.ctx, other); err == nil || !strings.Contains(err.Error(), "another service is listening") {
		t.Errorf("the same socket: %v", err)
	}
	other.Socket = filepath.Join(t.TempDir(), "notes.txt")
	r.ok(os.WriteFile(other.Socket, []byte("precious"), 0o600))
	if err := service.Run(r.ctx, other); err == nil || string(must(os.ReadFile(other.Socket))) != "precious" {
		t.Errorf("a file in the way: %v", err)
	}
	r.submit(client.Spec{})
}

func TestSurplusClientsAreRefusedByName(t *testing.T) {
	r := start(t, func(c *service.Config) { c.MaxConnections = 1 })
	r.submit(client.Spec{})
	surplus := must(r.Dial())
	defer surplus.Close()
	_, err := surplus.Submit(r.ctx, client.Spec{Kind: "task"})
	if r.refused(err, client.ErrUnavailable); !strings.Contains(err.Error(), "too many connections") {
		t.Error(err)
	}
}
