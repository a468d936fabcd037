package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(traceCommand) }

func traceCommand(a *app) *cobra.Command {
	var window inspect.Window
	var queue, path string
	cmd := &cobra.Command{
		Use:     "trace [-o FILE]",
		GroupID: groupLog,
		Short:   "Write a timeline for Perfetto or chrome://tracing",
		Long: `Write a timeline for Perfetto or chrome://tracing, with a lane for each worker
and a span for each attempt. Crashes, lost attempts and late reports are marked.

The file is JSON. It has ids, names and reasons, and no payload or output.`,
		Example: `  stint trace --since 03:00 --until 03:30 -o night.json
  stint trace --queue billing | gzip > billing.json.gz`,
		Args: cobra.NoArgs,
		RunE: a.reading(func(ctx context.Context, _ []string) error {
			archive, err := a.openArchive()
			if err != nil {
				return err
			}
			a.noteBeginning(archive)
			if path == "" || path == "-" {
				_, err := inspect.Trace(ctx, archive, window, queue, a.out, a.progress())
				return err
			}
			file, err := disk.Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
			if err != nil {
				return err
			}
			spans, err := inspect.Trace(ctx, archive, window, queue, file, a.progress())
			a.meter.erase()
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(struct {
					File     string `json:"file"`
					Attempts int    `json:"attempts"`
				}{path, spans})
			}
			a.notef("wrote %s to %s; open it in Perfetto or chrome://tracing", human.Count(spans, "attempt"), path)
			return nil
		}),
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "write to this `file` instead of standard output")
	cmd.Flags().StringVarP(&queue, "queue", "q", "", "only the jobs of the queue with this `name`")
	addWindowFlags(cmd, &window)
	return cmd
}
