package authority

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/service/protocol"
)

// A service locks byte n of the file "applied" for as long as it may still be serving
// against revocation n, counted from 0. So Revoke needs no way to reach the service, and
// a service that is down or dead holds nothing up.

// Watch is a running service's view of the ledger. It is for one goroutine at a time.
type Watch struct {
	authority *Authority
	applied   *os.File
	read      fs.FileInfo
	current   *View
}

// View is the ledger at one moment.
type View struct {
	bySerial    map[string]Entry
	revocations int64
}

// Watch begins with no revocation applied.
func (a *Authority) Watch() (*Watch, error) {
	applied, err := disk.Open(filepath.Join(a.dir, appliedName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w := &Watch{authority: a, applied: applied}
	if err = unix.FcntlFlock(applied.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err == nil {
		_, err = w.Current()
	}
	if err != nil {
		return nil, errors.Join(err, applied.Close())
	}
	return w, nil
}

// Current returns the same View for as long as the ledger stays as it is.
func (w *Watch) Current() (*View, error) {
	// Every change makes the file longer, so a coarse clock hides none.
	info, err := os.Stat(filepath.Join(w.authority.dir, ledgerName))
	if err != nil {
		return nil, err
	}
	if w.current != nil && info.Size() == w.read.Size() && info.ModTime().Equal(w.read.ModTime()) {
		return w.current, nil
	}
	ledger, err := w.authority.Ledger()
	if err != nil {
		return nil, err
	}
	w.read, w.current = info, &View{bySerial: make(map[string]Entry, len(ledger)), revocations: ledger.revocations()}
	for _, entry := range ledger {
		w.current.bySerial[entry.Serial] = entry
	}
	return w.current, nil
}

// Identity returns whose a credential is, unless it may not be used.
func (v *View) Identity(serial string) (string, *protocol.Error) {
	switch entry, known := v.bySerial[serial]; {
	case !known:
		return "", protocol.Errorf(protocol.Forbidden, "the service has no record of this credential")
	case !entry.Revoked.IsZero():
		return entry.Identity, protocol.Errorf(protocol.Forbidden, "this credential of %s was revoked at %s", entry.Identity, entry.Revoked.Format(time.RFC3339))
	default:
		return entry.Identity, nil
	}
}

// Applied says that no connection is left that the view refuses.
func (w *Watch) Applied(view *View) error {
	if view.revocations == 0 { // a length of 0 would mean the whole file
		return nil
	}
	return unix.FcntlFlock(w.applied.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Len: view.revocations})
}

// Close says that no connection is left at all.
func (w *Watch) Close() error { return w.applied.Close() }

func (a *Authority) awaitApplied(ctx context.Context, revocations int64) error {
	applied, err := os.Open(filepath.Join(a.dir, appliedName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer applied.Close()
	for {
		holder := unix.Flock_t{Type: unix.F_WRLCK, Len: revocations}
		if err := unix.FcntlFlock(applied.Fd(), unix.F_OFD_GETLK, &holder); err != nil || holder.Type == unix.F_UNLCK {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return protocol.Errorf(protocol.OutcomeUnknown, "the revocation is on disk, but the running service has not applied it yet; see its log, and revoke again to wait longer")
		}
	}
}
