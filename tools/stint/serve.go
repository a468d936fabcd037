package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/diagnosis"
)

func init() { register(serveCommand) }

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		GroupID: groupService,
		Short:   "Run the service",
		Long: `Run the service, in the foreground unless --detach is given.

A setting comes from its flag, else from the environment (--keep-for is
STINT_KEEP_FOR), else from the config file (keep-for = "30d").
SIGTERM or Ctrl-C stops it in order; a second one stops it at once.`,
		Example: `  stint serve --detach --slots 8
  stint serve --paused
  stint serve --shared --dir /var/lib/stint --socket /run/stint/stint.sock`,
		Args: cobra.NoArgs,
	}
	flags, config := cmd.Flags(), service.Defaults()
	flags.SortFlags = false
	detach := flags.Bool("detach", false, "go on in the background, and return once the service answers")
	flags.StringVar(&a.configPath, "config", "", "a TOML `file` of settings (default $STINT_CONFIG, else ~/.config/stint/config.toml)")
	settings := config.Settings()
	for _, setting := range settings {
		if flag := flags.VarPF(setting.Value, setting.Name, "", setting.Usage); setting.Value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	detached := flags.Bool(detachedFlag, false, "")
	_ = flags.MarkHidden(detachedFlag)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var starter *starter
		if *detached {
			starter = newStarter()
			defer func() { starter.ended(err) }()
		}
		if a.address != "" {
			return usagef("--remote is for clients; to serve other machines, use --listen")
		}
		at, err := a.locate()
		if err != nil {
			return err
		}
		config.Dir, config.Socket = at.dir, at.socket
		if err := at.config.apply(settings, flags); err != nil {
			return err
		}
		if *detach && !*detached {
			return a.detach(cmd.Context())
		}
		return serve(cmd.Context(), config, starter)
	}
	return cmd
}

// detach starts a service with the very same flags.
func (a *app) detach(ctx context.Context) error {
	started, err := startDetached(ctx, os.Args[1:]...)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(started)
	}
	a.notef("started the service (pid %d); its log is %s", started.Pid, started.Log)
	return nil
}

// serve runs the service in this process. The starter is nil in the foreground.
func serve(ctx context.Context, config service.Config, starter *starter) error {
	ctx, stopListening := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	// Whoever reads the log may go away, which is no reason to stop.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	context.AfterFunc(ctx, func() {
		stopListening() // so that a second signal kills
		_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
	})

	log := io.Writer(starter)
	if starter == nil {
		stderr := newLossyLog(os.Stderr)
		defer stderr.drain()
		if log = stderr; terminalWidth(os.Stderr) > 0 {
			log = zerolog.ConsoleWriter{Out: safeLines{stderr}, TimeFormat: time.TimeOnly, NoColor: true}
		}
	}
	config.RecentLog = new(diagnosis.RecentLog)
	config.Logger = newLogger(io.MultiWriter(config.RecentLog, log))

	forgetCrashFile := func() {}
	config.Ready = func() {
		service.TuneCollector()
		var err error
		if forgetCrashFile, err = prepareCrashFile(config.Dir); err != nil {
			config.Logger.Warn().Err(err).Msg("a panic would leave no crash file")
		}
		if starter != nil {
			starter.ready(&config)
		}
		if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
			config.Logger.Warn().Err(err).Msg("cannot tell systemd that the service is ready")
		}
	}
	err := service.Run(ctx, config)
	forgetCrashFile() // not deferred, because a panic needs it
	return err
}
