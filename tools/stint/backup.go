package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(backupCommand) }

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "backup DEST",
		GroupID: groupLog,
		Short:   "Make a consistent, verified copy, while the service runs",
		Long: `Make a consistent, verified copy of the data directory, output included, with the
service up or down. DEST must be a new or empty directory.

The copy is a data directory: every command takes it as --dir. It knows nothing
of what happened after it was made, so a service on it would run again what has
run since. Start one with --paused, and look before you resume.`,
		Example: `  stint backup /backups/stint-$(date +%F)
  stint serve --paused --dir /backups/stint-2030-01-31`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return usagef("give the directory to copy to")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: a.reading(func(ctx context.Context, args []string) error {
			dest, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			archive, err := a.openArchive()
			if err != nil {
				return err
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			verdict, err := inspect.Backup(ctx, archive, dest, a.progress())
			if a.meter.erase(); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(struct {
					Dir string `json:"dir"`
					*inspect.Verdict
				}{dest, verdict})
			}
			a.printf("Copied %s, up to event %d.\n", human.Count(verdict.Jobs, "job"), verdict.LastSeq)
			a.printVerdict(dest, verdict)
			return nil
		}),
	}
}
