package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// GetStatus asks how the service is. The reply is a Status.
type GetStatus struct{}

// Op implements Request.
func (*GetStatus) Op() Op { return OpGetStatus }

// Fields implements Message.
func (*GetStatus) Fields(*codec.Coder) {}

// Status describes a running service. Counts cover the jobs that the caller may see.
type Status struct {
	Build    string    `json:"build"`
	Pid      int       `json:"pid"`
	Dir      string    `json:"dir"`
	Started  time.Time `json:"started_at"`
	Stopping bool      `json:"stopping"`
	// Identity is the caller's, and Admin whether it is an administrator.
	Identity    string `json:"identity"`
	Admin       bool   `json:"admin"`
	Jobs        Counts `json:"jobs"`
	Slots       int    `json:"slots"`
	SlotsBusy   int    `json:"slots_busy"`
	Workers     int    `json:"workers"`
	Connections int    `json:"connections"`
	// Seq is the latest event, and FirstSeq the oldest that is kept.
	Seq           uint64    `json:"seq"`
	FirstSeq      uint64    `json:"first_seq"`
	HistoryBegins time.Time `json:"history_begins,omitzero"`
	LogBytes      int64     `json:"log_bytes"`
	FreeBytes     int64     `json:"free_bytes"`
	Settings      []Setting `json:"settings"`
	// HeldGroups lists some unknown jobs that keep a place in their group.
	HeldGroups []HeldGroup `json:"held_groups,omitempty"`
	// HTTPSocket is the socket on which HTTP is served.
	HTTPSocket string `json:"http_socket"`
}

// Fields implements Message.
func (m *Status) Fields(c *codec.Coder) {
	codec.String(c, &m.Build)
	codec.Int(c, &m.Pid)
	codec.String(c, &m.Dir)
	codec.Time(c, &m.Started)
	codec.Bool(c, &m.Stopping)
	codec.Name(c, &m.Identity)
	codec.Bool(c, &m.Admin)
	c.Record(&m.Jobs)
	codec.Int(c, &m.Slots)
	codec.Int(c, &m.SlotsBusy)
	codec.Int(c, &m.Workers)
	codec.Int(c, &m.Connections)
	codec.Uint(c, &m.Seq)
	codec.Uint(c, &m.FirstSeq)
	codec.Time(c, &m.HistoryBegins)
	codec.Int(c, &m.LogBytes)
	codec.Int(c, &m.FreeBytes)
	codec.List(c, &m.Settings, codec.MaxElements, codec.Struct)
	codec.List(c, &m.HeldGroups, codec.MaxElements, codec.Struct)
	codec.String(c, &m.HTTPSocket)
}

// Setting is one of the service's settings, under its flag's name.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Fields implements Message.
func (m *Setting) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.String(c, &m.Value)
}

// HeldGroup is a group in which an unknown job keeps its place.
type HeldGroup struct {
	Group string `json:"group"`
	Owner string `json:"owner"`
	Job   uint64 `json:"job"`
}

// Fields implements Message.
func (m *HeldGroup) Fields(c *codec.Coder) {
	codec.Name(c, &m.Group)
	codec.Name(c, &m.Owner)
	codec.Uint(c, &m.Job)
}

// Counts counts retained jobs by state.
type Counts struct {
	Accepted  int `json:"accepted"`
	Running   int `json:"running"`
	Unknown   int `json:"unknown"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Canceled  int `json:"canceled"`
	Expired   int `json:"expired"`
}

// Fields implements Message.
func (m *Counts) Fields(c *codec.Coder) {
	codec.Int(c, &m.Accepted)
	codec.Int(c, &m.Running)
	codec.Int(c, &m.Unknown)
	codec.Int(c, &m.Succeeded)
	codec.Int(c, &m.Failed)
	codec.Int(c, &m.Canceled)
	codec.Int(c, &m.Expired)
}

// Stop begins an ordered stop. The reply, Done, comes before the service exits.
type Stop struct {
	// Cancel cancels running attempts instead of leaving them to report after the next start.
	Cancel bool
}

// Op implements Request.
func (*Stop) Op() Op { return OpStop }

// Fields implements Message.
func (m *Stop) Fields(c *codec.Coder) {
	codec.Bool(c, &m.Cancel)
}
