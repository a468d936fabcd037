// Package offline answers a client's queries from a data directory, with no service.
package offline

import (
	"context"
	"net"
	"os"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// Dial returns a client of the directory's latest state. It changes nothing, and nothing waits.
// The error matches eventlog.ErrNoLog if no service ever used the directory.
func Dial(dir string) (*client.Client, error) {
	archive, err := store.OpenArchive(dir)
	if err != nil {
		return nil, err
	}
	state, err := archive.Latest()
	if err != nil {
		return nil, err
	}
	return DialAt(state, archive)
}

// DialAt returns a client of any moment.
func DialAt(state *projection.State, storage query.Storage) (*client.Client, error) {
	return client.Dial(context.Background(), client.Options{Connect: func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go serve(far, state, storage)
		return near, nil
	}})
}

func serve(conn net.Conn, state *projection.State, storage query.Storage) {
	defer conn.Close()
	var decoder codec.Coder
	writer := protocol.NewWriter(conn)
	framer := protocol.Framer{Wanted: protocol.Op.Known, Handle: func(header protocol.Header, body []byte) error {
		request, refusal := protocol.DecodeRequest(&decoder, header.Op, body)
		if refusal == nil {
			if answer, err := Answer(state, storage, request); err != nil {
				refusal = query.Named(err)
			} else {
				refusal = writer.Queue(header.Op, header.ID, answer)
			}
		}
		if refusal != nil {
			_ = writer.Queue(protocol.OpError, header.ID, refusal) // this one is small
		}
		writer.Flush()
		return nil
	}}
	_ = framer.ReadAll(conn) // the only end is the client's closing of the pipe
}

// Answer answers a query about any moment. Whoever can read the directory sees every job in it.
func Answer(state *projection.State, storage query.Storage, request protocol.Request) (protocol.Message, error) {
	actor := projection.Actor{Identity: protocol.UserIdentity(os.Geteuid()), Admin: true}
	view := query.New(state, storage, actor)
	switch r := request.(type) {
	case *protocol.Show:
		return view.Show(r)
	case *protocol.List:
		return view.List(r)
	case *protocol.GetResult:
		return view.Result(r)
	case *protocol.ReadOutput:
		output, err := view.Output(r)
		if err == nil {
			output.Ended = true // no more can come
		}
		return output, err
	case *protocol.ReadEvents:
		return view.Events(r)
	case *protocol.ListQueues:
		return query.Queues(state, actor, projection.Limits{}), nil
	case *protocol.ListSchedules:
		return view.Schedules()
	}
	return nil, protocol.Errorf(protocol.Unsupported, "that needs a running service")
}
