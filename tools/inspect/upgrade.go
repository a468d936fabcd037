package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// formatSteps holds, for each old format, what turns a locked directory into one of the
// next. There is only format 1 so far. Whoever adds another keeps the old ones readable,
// because the backup is made first.
var formatSteps = map[uint32]func(ctx context.Context, dir string) error{}

// An Upgrade is what UpgradeFormat did. If From is To, that is nothing.
type Upgrade struct {
	From   uint32 `json:"from"`
	To     uint32 `json:"to"`
	Backup string `json:"backup,omitempty"`
}

// UpgradeFormat raises a directory to this build's format, once a verified copy in the old format is in backup.
func UpgradeFormat(ctx context.Context, dir, backup string, progress Progress) (_ Upgrade, err error) {
	upgrade := Upgrade{To: eventlog.FormatVersion}
	if _, err := store.OpenArchive(dir); err != nil {
		return upgrade, err
	}
	lock, err := lockStopped(dir)
	if err != nil {
		return upgrade, err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	if upgrade.From, err = eventlog.Format(dir); err != nil || upgrade.From == upgrade.To {
		return upgrade, err
	}
	for format := upgrade.From; format < upgrade.To; format++ {
		if formatSteps[format] == nil {
			return upgrade, protocol.Errorf(protocol.Unsupported, "this build has no step from format %d to %d", format, format+1)
		}
	}
	if backup == "" {
		backup = fmt.Sprintf("%s.format-%d", dir, upgrade.From)
	}
	archive, err := store.OpenArchive(dir)
	if err == nil {
		_, err = Backup(ctx, archive, backup, progress)
	}
	if err != nil {
		return upgrade, fmt.Errorf("no backup was made, so nothing was changed: %w", err)
	}
	upgrade.Backup = backup
	if err = eventlog.RaiseFormat(dir, func() error { return migrate(ctx, dir, upgrade, progress) }); err != nil {
		err = fmt.Errorf("the upgrade did not finish; put the backup %s in the place of %s: %w", backup, dir, err)
	}
	return upgrade, err
}

func migrate(ctx context.Context, dir string, upgrade Upgrade, progress Progress) error {
	for format := upgrade.From; format < upgrade.To; format++ {
		if err := formatSteps[format](ctx, dir); err != nil {
			return fmt.Errorf("the step from format %d: %w", format, err)
		}
	}
	verdict, err := verifyDir(ctx, dir, progress)
	if err != nil {
		return err
	}
	return verdict.Err()
}

// lockStopped locks a directory for work that no service may run beside.
func lockStopped(dir string) (*eventlog.Lock, error) {
	lock, err := eventlog.LockDir(dir)
	if errors.Is(err, eventlog.ErrLocked) {
		err = fmt.Errorf("%w; stop the service first, with `stint stop`", err)
	}
	return lock, err
}
