package eventlog

import (
	"time"

	"github.com/stint/stint/eventlog/disk"
)

const sealInterval = time.Second

func (l *Log) wakeSealer(reason chan struct{}) {
	select {
	case reason <- struct{}{}:
	default:
	}
}

// sealInBackground seals after each roll, and a second after any other commit.
func (l *Log) sealInBackground() {
	defer close(l.stopped)
	for l.Err() == nil {
		select {
		case <-l.stop:
			return
		case <-l.unsealed:
		}
		select {
		case <-l.stop:
			return
		case <-l.rolled:
		case <-time.After(sealInterval):
		}
		if disk.OutOfDescriptors(l.sealProgress()) {
			l.wakeSealer(l.unsealed)
		}
	}
}

// sealProgress records the commits since the last seal, if there are any.
func (l *Log) sealProgress() error {
	l.sealing.Lock()
	defer l.sealing.Unlock()
	v := l.current()
	if v.next == l.sealed {
		return nil
	}
	err := l.writeSeal(v, v.first, v.packs)
	if disk.OutOfDescriptors(err) {
		return err // the old seal or the new one stands, and both are true
	}
	return l.Fail(err)
}

// seal moves the beginning of the log, on disk and then for readers.
func (l *Log) seal(first position, packs []*pack) error {
	l.sealing.Lock()
	defer l.sealing.Unlock()
	if err := l.writeSeal(l.current(), first, packs); err != nil {
		return l.Fail(err) // nobody knows which of the two seals stands
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	v := l.view
	place, _ := searchSegments(v.segments, first.index)
	v.first, v.packs, v.segments = first, packs, append([]*segment(nil), v.segments[place:]...)
	l.setView(v)
	return nil
}

func (l *Log) writeSeal(v view, first position, packs []*pack) error {
	if err := l.Err(); err != nil {
		return err
	}
	if err := v.sealOf(first, packs).write(l.dir, l.id); err != nil {
		return err
	}
	l.sealed = v.next
	return nil
}

// sealOf returns the seal for all of the view's commits from first on.
func (v view) sealOf(first position, packs []*pack) seal {
	from, _ := searchSegments(v.segments, first.index)
	to, _ := searchSegments(v.segments, v.next.index)
	s := seal{first: first, next: v.next, segments: to - from}
	for _, p := range packs {
		s.packs = append(s.packs, p.packName)
	}
	return s
}
