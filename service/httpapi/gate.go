package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
)

// maxLingering bounds the refused connections that are kept open for a moment, and so their descriptors.
const maxLingering = 4

// gate is a listener that lets through only the peers that the server admits.
type gate struct {
	*net.UnixListener
	api       *API
	lingering chan struct{}
}

// peer is an admitted connection.
type peer struct {
	*net.UnixConn
	actor   projection.Actor
	release func()
}

type peerKey struct{}

// Accept implements net.Listener.
func (g *gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.AcceptUnix()
		if err != nil {
			return nil, err
		}
		admitted := &peer{UnixConn: conn}
		var refusal *protocol.Error
		if admitted.actor, _, refusal = g.api.server.Identify(conn); refusal == nil {
			admitted.release, refusal = g.api.server.Admit(admitted.actor)
		}
		if refusal == nil {
			return admitted, nil
		}
		g.api.metrics.Refused(admitted.actor.Identity, metrics.HTTP, refusal.Code)
		g.turnAway(conn, newProblem(refusal))
	}
}

// turnAway answers before it reads. The answer always fits a new socket's buffer, and a
// failure means that the peer has gone.
func (g *gate) turnAway(conn *net.UnixConn, p *problem) {
	body, _ := json.Marshal(p)
	response := http.Response{
		StatusCode: p.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	p.describe(response.Header)
	_ = conn.SetDeadline(time.Now().Add(farewell))
	_ = response.Write(conn)
	select {
	case g.lingering <- struct{}{}:
		// Most clients read no answer until they have sent their request.
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
			<-g.lingering
		}()
	default:
		_ = conn.Close()
	}
}
