package console

import (
	"cmp"
	"net/http"

	"github.com/stint/stint/service/protocol"
)

// act passes a cancel, a retry or a resolve to the service. They are all that the console can change.
func (s *source) act(r *http.Request) (protocol.Answer, error) {
	r.Body = http.MaxBytesReader(nil, r.Body, 16*protocol.MaxNote)
	if err := r.ParseForm(); err != nil {
		return protocol.Answer{}, protocol.AsError(err, protocol.Invalid)
	}
	ctx, n := r.Context(), numbers{r: r}
	id, attempt := n.get("id", 64), uint32(n.get("attempt", 32))
	service, err := s.connect(ctx)
	if err = cmp.Or(n.err, err); err != nil {
		return protocol.Answer{}, err
	}
	switch action := r.PathValue("action"); action {
	case "cancel":
		return service.Cancel(ctx, id)
	case "retry":
		return service.Retry(ctx, id)
	case "resolve":
		return service.Resolve(ctx, id, attempt, protocol.Resolution(r.FormValue("as")), r.FormValue("note"))
	default:
		return protocol.Answer{}, protocol.Errorf(protocol.NotFound, "there is no action %.40q", action)
	}
}
