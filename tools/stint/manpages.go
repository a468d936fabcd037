//go:build manpages

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Only tools/release builds with this tag, so that stint itself never loads a Markdown parser.
func init() {
	register(func(*app) *cobra.Command {
		return &cobra.Command{
			Use: "manpages DIR", Hidden: true, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				cmd.Root().DisableAutoGenTag = true
				helpToMarkdown(cmd.Root())
				return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Source: "Stint " + release, Manual: "Stint Manual"}, args[0])
			},
		}
	})
}

// helpToMarkdown keeps plain help as it is written, since the generator reads it as Markdown.
func helpToMarkdown(cmd *cobra.Command) {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "*", `\*`, "_", `\_`, "<", `\<`).Replace
	var long strings.Builder
	wasIndented := false
	for line := range strings.Lines(cmd.Long) {
		indented := strings.HasPrefix(line, "  ")
		if indented != wasIndented {
			long.WriteString("\n")
		}
		if wasIndented = indented; indented {
			long.WriteString("    " + line)
		} else {
			long.WriteString(escape(line))
		}
	}
	cmd.Use, cmd.Long, cmd.DisableFlagsInUseLine = escape(cmd.Use), long.String(), true
	for _, child := range cmd.Commands() {
		helpToMarkdown(child)
	}
}
