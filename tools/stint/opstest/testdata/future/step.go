package inspect

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/store"
)

// The imagined next format also keeps the hash of the state that it began with.
func init() {
	formatSteps[eventlog.FormatVersion-1] = func(_ context.Context, dir string) error {
		if os.Getenv("FAIL_THE_STEP") != "" {
			return errors.New("told to fail")
		}
		archive, err := store.OpenArchive(dir)
		if err != nil {
			return err
		}
		state, err := archive.Latest()
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "first-hash"), []byte(state.Hash()), 0o600)
	}
}
