package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// badUsage puts an error of cobra's or pflag's in a user's terms.
func badUsage(cmd *cobra.Command, err error) error {
	message := named(err).Message
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		wanted := map[string]string{"ParseBool": "true or false", "ParseUint": "a whole number from 0"}[number.Func]
		message = strings.Replace(message, number.Error(), "it takes "+cmp.Or(wanted, "a whole number"), 1)
	}
	switch {
	case strings.Contains(message, " arg(s)"):
		message = "usage: " + cmd.UseLine()
	case strings.HasPrefix(message, "unknown command") && !cmd.HasSubCommands():
		message = "it takes only flags, not " + strconv.Quote(cmd.Flags().Arg(0))
	}
	return usagef("%s\nSee '%s --help'.", message, cmd.CommandPath())
}

// refuseUnknownTopic is for help, which would otherwise exit 0 on a mistyped command.
func refuseUnknownTopic(cmd *cobra.Command, args []string) error {
	if cmd.Name() != "help" {
		return nil
	}
	_, _, err := cmd.Root().Find(args)
	return err
}

// printUsage lays help out as cobra does, but wraps flags to the terminal. A template could too,
// but would keep the linker from dropping unused methods, and every command would start slower.
func printUsage(cmd *cobra.Command) error {
	var text strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "%s\n%s\n\n", title, strings.TrimRight(body, " \n"))
		}
	}
	if cmd.HasAvailableSubCommands() {
		section("Usage:", "  "+cmd.CommandPath()+" COMMAND [--help]")
	} else {
		section("Usage:", "  "+cmd.UseLine())
	}
	section("Examples:", cmd.Example)
	ungrouped := &cobra.Group{Title: cmp.Or(textIf(cmd.HasParent(), "Commands:"), "More:")}
	for _, group := range append(slices.Clone(cmd.Groups()), ungrouped) {
		list := ""
		for _, child := range cmd.Commands() {
			if child.GroupID == group.ID && child.IsAvailableCommand() {
				list += fmt.Sprintf("  %-*s %s\n", child.NamePadding(), child.Name(), child.Short)
			}
		}
		section(group.Title, list)
	}
	width := terminalWidth(os.Stdout)
	section("Flags:", cmd.LocalFlags().FlagUsagesWrapped(width))
	section("Global flags:", cmd.InheritedFlags().FlagUsagesWrapped(width))
	_, err := fmt.Fprint(cmd.OutOrStderr(), strings.TrimSuffix(text.String(), "\n"))
	return err
}
