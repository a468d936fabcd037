// Stint is a durable job service that can explain itself. This is its one binary:
// the service, its runner, and every command that talks to it or reads its log.
//
// Each command is one file, which calls register from init.
package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/runner"
)

// The groups that help lists commands under.
const (
	groupJobs    = "jobs"
	groupService = "service"
	groupLog     = "log"
)

var commands []func(*app) *cobra.Command

// register adds a command. Every run builds every command, so build must do no real work.
func register(build func(*app) *cobra.Command) { commands = append(commands, build) }

func main() {
	runner.Reexec()
	os.Exit(newApp().execute(os.Args[1:]))
}

func (a *app) execute(args []string) int {
	needed := commands
	if len(args) > 0 && args[0] == "submit" { // scripts run it in loops, so it does not pay for the others
		needed = []func(*app) *cobra.Command{submitCommand}
	}
	if len(args) > 0 && args[0] == "--version" {
		args[0] = "version"
	}
	root := a.rootCommand(needed)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !a.began {
		a.json = a.json || asksForJSON(args)
		err = badUsage(cmd, err)
	}
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	return a.finish(cmd, err)
}

func (a *app) rootCommand(children []func(*app) *cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "stint",
		Short: "A durable job service that can explain itself",
		Example: `  stint run -- sha256sum go.mod        run a command as a job, and watch it
  stint submit -- make release         queue one, and print its id
  stint list                           see how they are doing
  stint logs -f 2                      follow one's output`,
		SilenceErrors: true,
		SilenceUsage:  true,
		// Any error before this hook has passed is bad usage.
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			err := cmd.ValidateRequiredFlags()
			if err == nil {
				err = cmp.Or(cmd.ValidateFlagGroups(), refuseEmpty(cmd.Flags(), "dir", "socket"))
			}
			if err == nil {
				err = cmp.Or(refuseUnknownTopic(cmd, args), useEnclosingService(cmd))
			}
			a.began = err == nil
			return err
		},
	}
	a.addFlags(root)
	root.SetUsageFunc(printUsage)
	root.AddGroup(
		&cobra.Group{ID: groupJobs, Title: "Jobs:"},
		&cobra.Group{ID: groupService, Title: "The service:"},
		&cobra.Group{ID: groupLog, Title: "The log, with the service up or down:"},
	)
	for _, build := range children {
		root.AddCommand(build(a))
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		parentCommand(completion)
	}
	return root
}

// asksForJSON finds --json on a command line that could not be parsed.
func asksForJSON(args []string) bool {
	for _, arg := range args {
		if arg == "--json" || arg == "--" {
			return arg == "--json"
		}
	}
	return false
}

// parentCommand is a command that only holds others, and refuses a name that is not among them.
func parentCommand(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(children...)
	return cmd
}
