package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/runner"
)

func init() { register(workCommand) }

func workCommand(a *app) *cobra.Command {
	var options client.WorkerOptions
	var kind string
	cmd := &cobra.Command{
		Use:     "work [--queue Q] --kind K [--concurrency N] -- HANDLER ARG...",
		GroupID: groupJobs,
		Short:   "Run a program for each job of a kind",
		Long: `Run a program for each job of a kind.

The handler reads the payload on stdin. Its stdout is the result, of at most 1 MiB,
and its stderr is kept as the job's output. A non-zero exit is a temporary failure.
With --kind command and no handler, it runs your own commands on this machine.

SIGTERM or Ctrl-C lets the running jobs finish. A second one stops them.`,
		Example: `  stint work --kind upper -- tr a-z A-Z
  stint work --queue images --kind thumbnail --concurrency 4 -- ./thumbnail.py
  stint work --queue gpu --kind command`,
		RunE: func(cmd *cobra.Command, handler []string) error {
			switch {
			case kind == protocol.KindCommand && len(handler) > 0:
				return usagef("a job of the kind command brings its own program: leave out the handler")
			case kind != protocol.KindCommand && len(handler) == 0:
				return usagef("name a handler after --, as in: stint work --kind %s -- ./handler", kind)
			case options.Concurrency < 1 || options.Concurrency > protocol.MaxHeld:
				return usagef("--concurrency must be from 1 to %d", protocol.MaxHeld)
			}
			return a.work(cmd, options, kind, handler)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringSliceVar(&options.Queues, "queue", nil, "take jobs from this `queue`; repeat it for several (default: all)")
	flags.StringVar(&kind, "kind", "", "take jobs of this `kind`")
	flags.IntVar(&options.Concurrency, "concurrency", 1, "run this `many` jobs at once")
	flags.BoolVar(&options.AllowOverlap, "allow-overlap", false, "with --remote, let idempotent jobs run on while cut off from the service, which may start them again elsewhere")
	_ = cmd.MarkFlagRequired("kind")
	return cmd
}

func (a *app) work(cmd *cobra.Command, options client.WorkerOptions, kind string, program []string) error {
	connection, err := a.connectionFlags(cmd)
	if err != nil {
		return err
	}
	pool, err := runner.NewPool(connection...)
	if err != nil {
		return err
	}
	defer pool.Close()
	handler := client.Handler(pool.Command)
	if len(program) > 0 {
		if handler, err = pool.Program(program); err != nil {
			return err
		}
	}

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	c, err := a.connect(cmd.Context())
	if err != nil {
		return err
	}
	claiming, stopClaiming := context.WithCancel(cmd.Context())
	defer stopClaiming()
	go func() {
		<-signals
		stopClaiming()
		fmt.Fprintln(os.Stderr, "stint: finishing the running jobs; signal again to stop them")
		<-signals
		signal.Reset()
		_ = c.Close()
	}()
	options.OnDisconnect = func(error) { fmt.Fprintln(os.Stderr, "stint: the service is out of reach; waiting for it") }
	worker := c.NewWorker(options)
	worker.Handle(kind, handler)
	if err = worker.Run(claiming); errors.Is(err, client.ErrClosed) {
		return errors.New("stopped the running jobs; their attempts are lost")
	}
	return err
}

// connectionFlags returns the global flags with which a stint command inside a job reaches this service.
func (a *app) connectionFlags(cmd *cobra.Command) ([]string, error) {
	var flags []string
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || slices.Contains([]string{"json", "dir", "socket", "remote", "credential"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			flags = append(flags, "--"+flag.Name+"="+value)
		}
	})
	options, err := a.clientOptions()
	if err != nil {
		return nil, err
	}
	if options.Remote {
		credential, err := a.credentialPath()
		return append(flags, "--remote="+a.remoteAddress(), "--credential="+credential), err
	}
	socket, err := options.SocketPath()
	return append(flags, "--socket="+socket), err
}
