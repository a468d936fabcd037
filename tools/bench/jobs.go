package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

const (
	payloadBytes = 256
	keyBytes     = 16
	// A job's tag is its number times scatter, so keys arrive in no order. gather undoes that.
	scatter, gather uint64 = 0x9e3779b97f4a7c15, 0xf1de83e19937733d
	tagBytes               = 8
)

// noise is what payloads are cut from. It is longer than any compressor's window.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 8<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
})

// job is what every system is given.
type job struct {
	number  int
	key     string
	payload []byte
}

// ledger makes the jobs of one measurement and accounts for each that comes back.
// A payload begins with its job's tag, so it can be checked without being remembered.
type ledger struct {
	size, limit    int
	made, received atomic.Int64
	seen           []atomic.Uint32 // a bit for each job
}

func newLedger(payloadSize, limit int) *ledger {
	return (&ledger{size: payloadSize}).allow(limit)
}

// allow sets the limit to n jobs past those submitted. No load may be running.
func (l *ledger) allow(n int) *ledger {
	l.made.Store(int64(l.submitted()))
	l.limit = l.submitted() + n
	l.seen = append(l.seen, make([]atomic.Uint32, n/32+1)...)
	return l
}

func tagOf(number int) (tag [tagBytes]byte) {
	binary.BigEndian.PutUint64(tag[:], uint64(number)*scatter)
	return tag
}

func keyOf(number int) string { return fmt.Sprintf("%x", tagOf(number)) }

func (l *ledger) submitted() int { return min(int(l.made.Load()), l.limit) }
func (l *ledger) claimed() int   { return int(l.received.Load()) }

func (l *ledger) noiseOf(number int) []byte {
	at := number * l.size % (len(noise()) - l.size)
	return noise()[at : at+l.size]
}

// source returns a function that makes the next n jobs, or fewer at the ledger's limit.
// They are valid until its next call. It allocates once a call, whatever n is.
func (l *ledger) source(n int) func() []job {
	jobs, payloads, keys := make([]job, n), make([]byte, n*l.size), make([]byte, n*keyBytes)
	return func() []job {
		first := int(l.made.Add(int64(n))) - n
		jobs := jobs[:max(min(n, l.limit-first), 0)]
		for i := range jobs {
			tag := tagOf(first + i)
			hex.Encode(keys[i*keyBytes:], tag[:])
			jobs[i] = job{number: first + i, payload: payloads[i*l.size:][:l.size]}
			copy(jobs[i].payload, l.noiseOf(first+i))
			copy(jobs[i].payload, tag[:])
		}
		text := string(keys)
		for i := range jobs {
			jobs[i].key = text[i*keyBytes:][:keyBytes]
		}
		return jobs
	}
}

// receive refuses a payload that was never submitted, has changed or has come before.
func (l *ledger) receive(payload []byte) error {
	if len(payload) != l.size {
		return fmt.Errorf("a claimed job has %d bytes, not %d", len(payload), l.size)
	}
	if l.size >= tagBytes {
		number := binary.BigEndian.Uint64(payload) * gather
		if number >= uint64(l.submitted()) || !bytes.Equal(payload[tagBytes:], l.noiseOf(int(number))[tagBytes:]) {
			return fmt.Errorf("a claimed job's payload, %x..., was never submitted", payload[:tagBytes])
		}
		if bit := uint32(1) << (number % 32); l.seen[number/32].Or(bit)&bit != 0 {
			return fmt.Errorf("job %d was claimed twice", number)
		}
	}
	l.received.Add(1)
	return nil
}

// tally is a server's own count of its jobs.
type tally struct{ waiting, held, finished int }

// agrees checks that every job is there, and that each one claimed is finished.
func (l *ledger) agrees(got tally) error {
	if want := (tally{waiting: l.submitted() - l.claimed(), finished: l.claimed()}); got != want {
		return fmt.Errorf("the server counts %+v, but it acknowledged %+v", got, want)
	}
	return nil
}
