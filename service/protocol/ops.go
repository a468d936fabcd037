package protocol

import (
	"errors"
	"sync"

	"github.com/stint/stint/projection/codec"
)

// Op is a frame's request kind. Numbers are never reused.
type Op uint16

// The request kinds.
const (
	OpSubmit         Op = 1
	OpShow           Op = 2
	OpList           Op = 3
	OpResult         Op = 4
	OpWait           Op = 5
	OpCancel         Op = 6
	OpRetry          Op = 7
	OpResolve        Op = 8
	OpReadOutput     Op = 9
	OpEvents         Op = 10
	OpAttach         Op = 20
	OpWork           Op = 21
	OpHeartbeat      Op = 22
	OpWriteOutput    Op = 23
	OpSetProgress    Op = 24
	OpGetStatus      Op = 30
	OpListQueues     Op = 31
	OpSetQueue       Op = 32
	OpStop           Op = 33
	OpDebug          Op = 39
	OpAddSchedule    Op = 40
	OpChangeSchedule Op = 41
	OpListSchedules  Op = 42
	// OpError marks a reply whose body is an Error.
	OpError Op = 0xFFFF
)

// Request is a message that a client sends.
type Request interface {
	Message
	Op() Op
}

var requests = map[Op]func() Request{
	OpSubmit:         func() Request { return submits.Get().(Request) },
	OpShow:           func() Request { return new(Show) },
	OpList:           func() Request { return new(List) },
	OpResult:         func() Request { return new(GetResult) },
	OpWait:           func() Request { return new(Wait) },
	OpCancel:         func() Request { return new(Cancel) },
	OpRetry:          func() Request { return new(Retry) },
	OpResolve:        func() Request { return new(Resolve) },
	OpReadOutput:     func() Request { return new(ReadOutput) },
	OpEvents:         func() Request { return new(ReadEvents) },
	OpAttach:         func() Request { return new(Attach) },
	OpWork:           func() Request { return works.Get().(Request) },
	OpHeartbeat:      func() Request { return new(Heartbeat) },
	OpWriteOutput:    func() Request { return new(WriteOutput) },
	OpSetProgress:    func() Request { return new(SetProgress) },
	OpGetStatus:      func() Request { return new(GetStatus) },
	OpListQueues:     func() Request { return new(ListQueues) },
	OpSetQueue:       func() Request { return new(SetQueue) },
	OpStop:           func() Request { return new(Stop) },
	OpDebug:          func() Request { return new(Debug) },
	OpAddSchedule:    func() Request { return new(AddSchedule) },
	OpChangeSchedule: func() Request { return new(ChangeSchedule) },
	OpListSchedules:  func() Request { return new(ListSchedules) },
}

// The two requests that come in their thousands are reused.
var (
	submits = sync.Pool{New: func() any { return new(Submit) }}
	works   = sync.Pool{New: func() any { return new(Work) }}
)

// Recycle takes back a request from DecodeRequest. Of a Submit or a Work, no list may be used afterwards.
func Recycle(request Request) {
	switch request.(type) {
	case *Submit:
		submits.Put(request)
	case *Work:
		works.Put(request)
	}
}

// Known reports whether this build has the request kind.
func (op Op) Known() bool { return requests[op] != nil }

// DecodeRequest decodes the body of a request. Byte slices in it alias body.
func DecodeRequest(c *codec.Coder, op Op, body []byte) (Request, *Error) {
	newRequest := requests[op]
	if newRequest == nil {
		return nil, Errorf(Unsupported, "request kind %d is not known to this service", op)
	}
	request := newRequest()
	err := c.Decode(body, request)
	switch {
	case err == nil:
		return request, nil
	case errors.Is(err, codec.ErrUnknownField):
		return nil, Errorf(Unsupported, "the request is newer than this service: %v", err)
	case errors.Is(err, codec.ErrTooMany):
		return nil, Errorf(TooLarge, "request body %v", err)
	}
	return nil, Errorf(Invalid, "malformed request body %v", err)
}

// Done is the reply that says nothing but yes.
type Done struct{}

// Fields implements Message.
func (*Done) Fields(*codec.Coder) {}

// Decoder decodes one message at a time.
type Decoder = codec.Coder

// NewReplyDecoder returns a decoder that passes over fields from a newer service.
func NewReplyDecoder() *Decoder { return &Decoder{SkipUnknown: true} }
