package protocol

import "github.com/stint/stint/projection/codec"

// Command is the payload of a job of the kind "command".
type Command struct {
	// Argv is the program and its arguments. No shell reads them.
	Argv []string
	// Dir is the absolute path of the directory to run in.
	Dir string
	// Env holds NAME=value pairs, set over the inherited environment.
	Env []string
	// Stdin is the command's standard input.
	Stdin []byte
}

// Fields implements Message.
func (m *Command) Fields(c *codec.Coder) {
	codec.List(c, &m.Argv, codec.MaxElements, codec.String)
	codec.String(c, &m.Dir)
	codec.List(c, &m.Env, codec.MaxElements, codec.String)
	codec.Bytes(c, &m.Stdin)
}

// Payload encodes the command.
func (m *Command) Payload() []byte { return new(codec.Coder).Encode(nil, m) }

// ParseCommand decodes a command's payload. Stdin aliases it.
func ParseCommand(payload []byte) (Command, error) {
	var command Command
	err := new(codec.Coder).Decode(payload, &command)
	return command, err
}
