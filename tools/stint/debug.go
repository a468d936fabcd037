package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(debugCommand) }

func debugCommand(a *app) *cobra.Command {
	request := protocol.Debug{Profile: 5 * time.Second}
	cmd := &cobra.Command{
		Use:     "debug [FILE]",
		GroupID: groupService,
		Short:   "Save a live service's profiles, trace and recent log in one file",
		Long: `Save a live service's build id, settings, status, goroutines, heap and CPU
profiles, execution trace and recent log in one new zip file, and print its name.

It holds no payload, result, output or environment. Only root and the service's
user may ask for it.`,
		Example: `  stint debug
  stint debug --profile 30s slow.zip`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			path := "stint-debug-" + time.Now().UTC().Format("20060102T150405Z") + ".zip"
			if len(args) > 0 {
				path = args[0]
			}
			return a.saveBundle(ctx, c, &request, path)
		}),
	}
	cmd.Flags().Var(human.DurationFlag(&request.Profile), "profile", "how long to watch the service, at most 1m")
	return cmd
}

func (a *app) saveBundle(ctx context.Context, c *client.Client, request *protocol.Debug, path string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	// A file that is there already would keep its mode, and its readers.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s exists; name a new file", path)
	} else if err != nil {
		return usagef("%v", err)
	}
	slow := time.AfterFunc(time.Second, func() { say("watching the service for " + request.Profile.String()) })
	var bundle protocol.Bundle
	if err = c.Call(ctx, request, &bundle); err == nil {
		_, err = file.Write(bundle.Zip)
	}
	slow.Stop()
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	for _, why := range bundle.Missing {
		a.notef("the bundle lacks %s", why)
	}
	if a.json {
		return a.printJSON(struct {
			File    string   `json:"file"`
			Missing []string `json:"missing,omitempty"`
		}{path, bundle.Missing})
	}
	a.printf("%s\n", human.Safe(path))
	return nil
}
