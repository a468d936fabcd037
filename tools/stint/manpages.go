//go:build manpages

package main

import (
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
				return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Source: "Stint " + release, Manual: "Stint Manual"}, args[0])
			},
		}
	})
}
