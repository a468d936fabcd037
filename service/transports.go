package service

import (
	"os"
	"path/filepath"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote/listener"
)

// HTTPSocketName is the name under which HTTP is found beside the main socket.
const HTTPSocketName = "http.sock"

const maxHandshakes = 128

// listeners are all the ways in.
type listeners struct {
	frames, http *socketListener
	remote       *listener.Listener // nil without --listen
}

func listenAll(config *Config) (l listeners, err error) {
	if l.frames, err = listen(config.Socket, config.Shared); err != nil {
		return l, err
	}
	if l.http, err = listenHTTP(config); err == nil && config.Listen != "" {
		if l.remote, err = listener.Listen(config.Listen, config.Dir, config.Logger); err == nil {
			config.Listen = l.remote.Address()
			config.Logger.Info().Str("address", config.Listen).Msg("listening for other machines")
		}
	}
	if err != nil {
		l.close()
	}
	return l, err
}

// bounds shares the descriptors between connections and TLS handshakes.
func (c *Config) bounds() (connections, handshakes int) {
	if c.Listen != "" {
		handshakes = min(maxHandshakes, max(connectionBound()/8, 1))
	}
	return min(c.MaxConnections, connectionBound()-handshakes), handshakes
}

// listenHTTP takes http.sock outright only in the service's own directory. Elsewhere other
// services may be beside it, so the socket is named after the main one, and http.sock is a link
// that the first of them makes. The link outlasts a stop, or another service would get its clients.
func listenHTTP(config *Config) (*socketListener, error) {
	usual := filepath.Join(filepath.Dir(config.Socket), HTTPSocketName)
	if config.Socket == filepath.Join(config.Dir, protocol.SocketName) {
		if _, err := os.Readlink(usual); err == nil {
			_ = os.Remove(usual) // from a run with another --socket; listen names any failure
		}
		return listen(usual, config.Shared)
	}
	l, err := listen(config.Socket+".http", config.Shared)
	if err != nil {
		return nil, err
	}
	_ = os.Symlink(filepath.Base(l.path), usual) // whose it is is what matters
	if target, _ := os.Readlink(usual); target != filepath.Base(l.path) {
		config.Logger.Warn().Str("socket", l.path).Msgf("%s is not this service's, so HTTP is served on its own socket only", usual)
	}
	return l, nil
}

func (l listeners) close() {
	if l.remote != nil {
		l.remote.Close()
	}
	for _, socket := range []*socketListener{l.frames, l.http} {
		if socket != nil {
			socket.close()
		}
	}
}
