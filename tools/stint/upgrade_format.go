package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(upgradeFormatCommand) }

func upgradeFormatCommand(a *app) *cobra.Command {
	var backup string
	cmd := &cobra.Command{
		Use:     "upgrade-format",
		GroupID: groupLog,
		Short:   "Raise the data directory to this build's format, after a backup",
		Long: `Raise the data directory to this build's format. Nothing else ever does.

It first makes a verified backup, which the older stint can serve. The service must
be stopped. A directory that has this build's format is left as it is.`,
		Example: `  stint upgrade-format
  stint upgrade-format --backup /backups/before-upgrade`,
		Args: cobra.NoArgs,
		RunE: a.reading(func(ctx context.Context, _ []string) error {
			dir, err := a.dataDir()
			if err == nil && backup != "" {
				backup, err = filepath.Abs(backup)
			}
			if err != nil {
				return err
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			upgrade, err := inspect.UpgradeFormat(ctx, dir, backup, a.progress())
			switch a.meter.erase(); {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(upgrade)
			case upgrade.From == upgrade.To:
				a.printf("%s has format %d, which is current. Nothing was changed.\n", human.Safe(dir), upgrade.To)
			default:
				a.printf("%s now has format %d. The backup, in format %d, is %s.\n", human.Safe(dir), upgrade.To, upgrade.From, human.Safe(upgrade.Backup))
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&backup, "backup", "", "a new or empty `directory` for the backup (default: DIR.format-N, beside the data directory)")
	_ = cmd.MarkFlagDirname("backup")
	return cmd
}
