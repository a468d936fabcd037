package eventlog

import (
	"errors"
	"fmt"
)

// Errors to test for with errors.Is.
var (
	ErrDamaged     = errors.New("the log is damaged")
	ErrLocked      = errors.New("the data directory is in use")
	ErrNewerFormat = errors.New("the log has a newer format")
	ErrOlderFormat = errors.New("the log has an older format")
	ErrNoLog       = errors.New("there is no log")
	ErrGone        = errors.New("the event is no longer kept")
	ErrNotYet      = errors.New("the event is not in the log yet")
	ErrTooLarge    = errors.New("the commit is too large")
	ErrClosed      = errors.New("the log is closed")
)

// DamageError says that bytes which were once durable are wrong or missing.
type DamageError struct {
	File   string
	Offset int64
	Cause  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: %s at offset %d: %s; run `stint repair` to see what can be saved",
		ErrDamaged, e.File, e.Offset, e.Cause)
}

// Is matches ErrDamaged.
func (e *DamageError) Is(target error) bool { return target == ErrDamaged }

func damaged(file string, offset int64, format string, args ...any) *DamageError {
	return &DamageError{File: file, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// checkVersion judges a version that has already passed its checksum.
func checkVersion(file string, version uint32) error {
	if version > FormatVersion {
		return fmt.Errorf("%w: %s has format %d and this build reads up to %d; use a newer stint",
			ErrNewerFormat, file, version, FormatVersion)
	}
	return nil
}
