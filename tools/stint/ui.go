package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stint/stint/tools/console"
)

func init() { register(uiCommand) }

func uiCommand(a *app) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "ui",
		GroupID: groupLog,
		Short:   "Serve the web console, and print its link",
		Long: `Serve the web console on 127.0.0.1 until Ctrl-C, and print its link.

It shows queues, jobs and any past moment, of a live service or of a copied
directory. Whoever has the link acts as you. Closing it changes no job.`,
		Example: `  stint ui
  stint ui --dir ./copy       a directory with no service
  stint ui --port 7070        then, from elsewhere: ssh -L 7070:127.0.0.1:7070 HOST`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serveConsole(cmd, int(port)) },
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` (default: any free one)")
	return cmd
}

func (a *app) serveConsole(cmd *cobra.Command, port int) error {
	service, err := a.clientOptions()
	if err != nil {
		return err
	}
	options := console.Options{Service: service, Port: port}
	// The default directory says nothing of a service that was named in another way.
	if !service.Remote && (a.namedDir() != "" || a.namedSocket() == "") {
		if options.Dir, err = a.dataDir(); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	running, err := console.Start(options)
	if err != nil {
		return err
	}
	if !a.json {
		a.printf("%s\n", running.Link())
	} else if err := a.printJSON(map[string]string{"url": running.Link()}); err != nil {
		return err
	}
	a.notef("open the link in a browser, and keep it to yourself: it acts as you. Ctrl-C closes the console")
	return running.Run(ctx)
}
