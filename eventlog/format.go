package eventlog

// A directory's format is the one in its id file. A build reads older formats, but writes
// only its own, and so appends to an older log only after RaiseFormat. That marks the seal
// first and the id last: in between, neither the old build nor the new one will write.

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/stint/stint/eventlog/disk"
)

// withFormat changes the format version of a record, in place.
func withFormat(record []byte, format uint32) []byte {
	end := len(record) - 4
	le.PutUint32(record[4:], format)
	le.PutUint32(record[end:], crc32.Checksum(record[:end], castagnoli()))
	return record
}

// readFormat returns the id file or the seal, checked, and its format version.
func readFormat(path, magic string) (record []byte, format uint32, err error) {
	if _, _, err := readRecord(path, magic); err != nil {
		return nil, 0, err
	}
	if record, err = os.ReadFile(path); err != nil {
		return nil, 0, err
	}
	return record, le.Uint32(record[4:]), nil
}

// Format returns the format of the log in dir.
func Format(dir string) (uint32, error) {
	_, format, err := readFormat(filepath.Join(dir, idFile), idMagic)
	if err != nil {
		return 0, err
	}
	_, sealed, err := readFormat(filepath.Join(dir, sealFile), sealMagic)
	if err == nil && sealed > format {
		err = fmt.Errorf("%w: raising %s from format %d to %d did not finish; put the backup that it took in its place", ErrOlderFormat, dir, format, sealed)
	}
	return format, err
}

// refuseOlderFormat keeps this build from raising a format merely by writing. Damage is for the caller to find.
func refuseOlderFormat(dir string) error {
	format, err := Format(dir)
	switch {
	case format != 0 && format < FormatVersion && !errors.Is(err, ErrOlderFormat):
		return fmt.Errorf("%w: %s has format %d and this build writes %d; run `stint upgrade-format`, or use the older stint",
			ErrOlderFormat, dir, format, FormatVersion)
	case errors.Is(err, ErrDamaged):
		return nil
	}
	return err
}

// RaiseFormat marks the log in dir, which the caller has locked, with this build's format, around a call of migrate.
func RaiseFormat(dir string, migrate func() error) error {
	mark := func(name, magic string) error {
		path := filepath.Join(dir, name)
		record, _, err := readFormat(path, magic)
		if err != nil {
			return err
		}
		return disk.WriteFile(path, withFormat(record, FormatVersion), func() {}, func() {})
	}
	if err := mark(sealFile, sealMagic); err != nil {
		return err
	}
	if err := migrate(); err != nil {
		return err
	}
	if err := disk.SyncAll(dir); err != nil {
		return err
	}
	return mark(idFile, idMagic)
}
