package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/stint/stint/service/protocol"
)

// keepAlive is the longest silence on an event stream.
const keepAlive = 15 * time.Second

func jobEvents(x *exchange) error {
	reply, err := ask[*protocol.Events](x, &protocol.ReadEvents{Job: x.id()})
	if err == nil {
		x.send(http.StatusOK, reply)
	}
	return err
}

// streamEvents sends server-sent events, each with its sequence number as its id.
func streamEvents(x *exchange) error {
	request, job := protocol.ReadEvents{From: param(x, "from", parseNumber[uint64])}, param(x, "job", parseNumber[uint64])
	if last := x.request.Header.Get("Last-Event-ID"); last != "" {
		seen, err := parseNumber[uint64](last)
		if err != nil {
			return invalid("Last-Event-ID: %v", err)
		}
		request.From = seen + 1
	}
	if job != 0 {
		if _, err := askAboutOne(x, &protocol.Wait{IDs: []uint64{job}}); err != nil {
			return err
		}
	}
	stretch, err := ask[*protocol.Events](x, &request)
	if err != nil {
		return err
	}
	x.Header().Set("Content-Type", "text/event-stream")
	for err == nil {
		x.sendEvents(stretch, job)
		if gone := x.flush() != nil || x.request.Context().Err() != nil; gone || x.request.Method == http.MethodHead {
			return nil
		}
		stretch, err = ask[*protocol.Events](x, &protocol.ReadEvents{From: stretch.Next, Within: keepAlive})
	}
	if x.request.Context().Err() == nil {
		x.sendEvent("event: error", x.problem(err))
	}
	return nil
}

func (x *exchange) sendEvents(stretch *protocol.Events, job uint64) {
	var sent uint64
	for i := range stretch.Events {
		if event := &stretch.Events[i]; job == 0 || event.Job == job {
			x.sendEvent(fmt.Sprintf("id: %d", event.Seq), event)
			sent = event.Seq
		}
	}
	// An id alone is no event. It tells the client where to resume, and shows that the stream is alive.
	if reached := stretch.Next - 1; reached != sent {
		_, _ = fmt.Fprintf(x, "id: %d\n\n", reached) // a failure shows in the flush
	}
}

// sendEvent relies on JSON having no raw line ends, so that no job's text can begin an event.
func (x *exchange) sendEvent(field string, data any) {
	line, _ := json.Marshal(data)                          // events and problems always can be
	_, _ = fmt.Fprintf(x, "%s\ndata: %s\n\n", field, line) // a failure shows in the flush
}
