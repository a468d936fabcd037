package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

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
