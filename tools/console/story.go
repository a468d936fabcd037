package console

import "github.com/stint/stint/service/protocol"

type story struct{}

func tell(m *moment, job *protocol.Job) (*story, error) { return nil, nil }
