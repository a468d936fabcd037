//go:build amd64 || arm64 || loong64 || ppc64le || riscv64

// Snapshots hold rows as they lie in memory, which is the format only on 64-bit little-endian machines.

package projection

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/stint/stint/projection/codec"
)

// A snapshot is a run of sections, each a little-endian u32 length and a msgpack
// record with exactly one field set. Equal states give equal bytes.
//
//	queue* schedule* interest* clock* outage* undo* parents* page* summary
type section struct {
	Page     *pageImage
	Parents  *parentList
	Queue    *Queue
	Schedule *Schedule
	Interest *Interest
	Clock    *ClockStep
	Summary  *summary
	Outage   *Outage
	Undo     *undo
}

const maxSection = 16 << 20

// Fields implements codec.Record.
func (e *section) Fields(c *codec.Coder) {
	codec.Optional(c, &e.Page, codec.Struct)
	codec.Optional(c, &e.Parents, codec.Struct)
	codec.Optional(c, &e.Queue, codec.Struct)
	codec.Optional(c, &e.Schedule, codec.Struct)
	codec.Optional(c, &e.Interest, codec.Struct)
	codec.Optional(c, &e.Clock, codec.Struct)
	codec.Optional(c, &e.Summary, codec.Struct)
	codec.Optional(c, &e.Outage, codec.Struct)
	codec.Optional(c, &e.Undo, codec.Struct)
}

type summary struct {
	Seq        uint64
	Time       Time
	LastID     uint64
	Up, Paused bool
}

// Fields implements codec.Record.
func (e *summary) Fields(c *codec.Coder) {
	codec.Uint(c, &e.Seq)
	codec.Int(c, &e.Time)
	codec.Uint(c, &e.LastID)
	codec.Bool(c, &e.Up)
	codec.Bool(c, &e.Paused)
}

type parentList struct {
	ID      uint64
	Parents []uint64
}

// Fields implements codec.Record.
func (e *parentList) Fields(c *codec.Coder) {
	codec.Uint(c, &e.ID)
	codec.List(c, &e.Parents, codec.MaxElements, codec.Uint)
}

// pageImage is a page. ClassOf has a byte for each job; Trails and Links are empty if all zero.
type pageImage struct {
	Number, Present               uint64
	Classes                       []Class
	ClassOf, Cores, Trails, Links []byte
}

// Fields implements codec.Record.
func (e *pageImage) Fields(c *codec.Coder) {
	codec.Uint(c, &e.Number)
	codec.Uint(c, &e.Present)
	codec.List(c, &e.Classes, pageSize, codec.Struct)
	codec.Bytes(c, &e.ClassOf)
	codec.Bytes(c, &e.Cores)
	codec.Bytes(c, &e.Trails)
	codec.Bytes(c, &e.Links)
}

// Fields implements codec.Record.
func (k *ClockStep) Fields(c *codec.Coder) {
	codec.Int(c, &k.At)
	codec.Int(c, &k.Skew)
}

// WriteSnapshot writes the state. It makes many small writes.
func (s *State) WriteSnapshot(w io.Writer) (err error) {
	var coder codec.Coder
	var buf []byte
	write := func(next section) bool {
		if err == nil {
			buf = coder.Encode(append(buf[:0], 0, 0, 0, 0), &next)
			binary.LittleEndian.PutUint32(buf, uint32(len(buf)-4))
			_, err = w.Write(buf)
		}
		return err == nil
	}
	for _, queue := range s.Queues() {
		write(section{Queue: &queue})
	}
	s.schedules.Scan(func(_ string, schedule *Schedule) bool { return write(section{Schedule: schedule}) })
	s.interests.Scan(func(_ string, interest Interest) bool { return write(section{Interest: &interest}) })
	for _, step := range s.clocks {
		write(section{Clock: &step})
	}
	for _, outage := range s.past.outages {
		write(section{Outage: &outage})
	}
	for _, replaced := range s.past.undos {
		write(section{Undo: &replaced})
	}
	s.parents.Scan(func(id uint64, parents []uint64) bool { return write(section{Parents: &parentList{id, parents}}) })
	var image pageImage
	s.jobs.pages.Scan(func(_ uint64, p *page) bool {
		image.take(p)
		return write(section{Page: &image})
	})
	write(section{Summary: &summary{s.Seq, s.Time, s.LastID, s.Up, s.Paused}})
	return err
}

// Hash returns the SHA-256 of the state's snapshot, in hex.
func (s *State) Hash() string {
	hash := sha256.New()
	_ = s.WriteSnapshot(hash) // a hash takes every write
	return hex.EncodeToString(hash.Sum(nil))
}

// take numbers classes by value and first use, so that the image does not depend on the page's past.
func (e *pageImage) take(p *page) {
	*e = pageImage{
		Number: p.number, Present: p.present, Classes: e.Classes[:0], ClassOf: e.ClassOf[:0],
		Cores: bytesOf(p.cores), Trails: bytesOf(p.trails), Links: bytesOf(p.links),
	}
	var renumbered [pageSize]uint8 // from 1
	for left := p.present; left != 0; left &= left - 1 {
		own := p.classOf[bits.TrailingZeros64(left)]
		if renumbered[own] == 0 {
			at := slices.Index(e.Classes, *p.classes[own])
			if at < 0 {
				at, e.Classes = len(e.Classes), append(e.Classes, *p.classes[own])
			}
			renumbered[own] = uint8(at + 1)
		}
		e.ClassOf = append(e.ClassOf, renumbered[own]-1)
	}
}

// bytesOf returns a column's memory, or nil if all of it is zero.
func bytesOf[T Core | Trail | Links](column []T) []byte {
	var zero T
	if !slices.ContainsFunc(column, func(row T) bool { return row != zero }) {
		return nil
	}
	return memoryOf(column)
}

func memoryOf[T Core | Trail | Links](column []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(column))), len(column)*int(unsafe.Sizeof(zero)))
}

func columnOf[T Core | Trail | Links](data []byte, rows int) (column []T, fits bool) {
	if len(data) == 0 {
		return nil, true
	}
	column = make([]T, rows)
	memory := memoryOf(column)
	copy(memory, data)
	return column, len(memory) == len(data)
}

// ReadSnapshot reads what WriteSnapshot wrote, and no further. It makes many small reads.
func ReadSnapshot(r io.Reader) (*State, error) {
	s := New()
	var coder codec.Coder
	buf := make([]byte, 4)
	for {
		if _, err := io.ReadFull(r, buf[:4]); err != nil {
			return nil, fmt.Errorf("snapshot ends early: %w", err)
		}
		length := int(binary.LittleEndian.Uint32(buf[:4]))
		if length > maxSection {
			return nil, fmt.Errorf("snapshot has a section of %d bytes", length)
		}
		buf = slices.Grow(buf[:0], length)[:length]
		if _, err := io.ReadFull(r, buf); err != nil {
			return nil, fmt.Errorf("snapshot ends early: %w", err)
		}
		var next section
		if err := coder.Decode(buf, &next); err != nil {
			return nil, fmt.Errorf("snapshot section does not decode %w", err)
		}
		switch {
		case next.Page != nil:
			if !s.restorePage(next.Page) {
				return nil, fmt.Errorf("snapshot page %d is malformed", next.Page.Number)
			}
		case next.Parents != nil:
			s.parents.Set(next.Parents.ID, next.Parents.Parents)
		case next.Queue != nil:
			s.queues[next.Queue.Name] = next.Queue
		case next.Schedule != nil:
			s.storeSchedule(*next.Schedule)
		case next.Interest != nil:
			s.interests.Set(next.Interest.key(), *next.Interest)
		case next.Clock != nil:
			s.clocks = append(s.clocks, *next.Clock)
		case next.Outage != nil:
			s.past.outages = append(s.past.outages, *next.Outage)
		case next.Undo != nil:
			s.past.undos = append(s.past.undos, *next.Undo)
		case next.Summary != nil:
			s.Seq, s.Time, s.LastID, s.Up, s.Paused = next.Summary.Seq, next.Summary.Time, next.Summary.LastID, next.Summary.Up, next.Summary.Paused
			return s, nil
		}
	}
}

func (s *State) restorePage(image *pageImage) bool {
	rows := bits.OnesCount64(image.Present)
	cores, coresFit := columnOf[Core](image.Cores, rows)
	trails, trailsFit := columnOf[Trail](image.Trails, rows)
	links, linksFit := columnOf[Links](image.Links, rows)
	if !coresFit || !trailsFit || !linksFit || cores == nil || len(image.ClassOf) != rows || image.Present>>pageSize != 0 {
		return false
	}
	p := &page{number: image.Number, present: image.Present, cores: cores, trails: trails, links: links}
	for i := range image.Classes {
		p.classes = append(p.classes, s.intern(&image.Classes[i]))
	}
	var absent, job Job
	for left, row := image.Present, 0; left != 0; left, row = left&(left-1), row+1 {
		slot := bits.TrailingZeros64(left)
		if p.classOf[slot] = image.ClassOf[row]; int(p.classOf[slot]) >= len(p.classes) || cores[row].Phase >= phaseCount {
			return false
		}
		p.load(p.number*pageSize+uint64(slot), row, &job)
		p.summarize(&job.Core)
		s.count(&absent, &job)
	}
	s.jobs.pages.Load(p.number, p)
	return true
}
