package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
)

// release is set by the linker in a release. Otherwise the module's version stands in.
var release string

func init() { register(versionCommand) }

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		GroupID: groupService,
		Short:   "Print this binary's release and build id, and its protocol and format versions",
		Example: "  stint version --json | jq -r .build",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Build    string `json:"build"`
				Protocol int    `json:"protocol"`
				Format   int    `json:"format"`
				Go       string `json:"go"`
			}{Version: release, Build: service.Build(), Protocol: protocol.Version, Format: eventlog.FormatVersion, Go: runtime.Version()}
			if info, ok := debug.ReadBuildInfo(); ok && release == "" {
				v.Version = info.Main.Version
			}
			if a.json {
				return a.printJSON(v)
			}
			t := newDetails()
			t.detail("stint", v.Version)
			t.detail("build", v.Build)
			t.detail("protocol", fmt.Sprint(v.Protocol))
			t.detail("format", fmt.Sprint(v.Format))
			t.detail("go", v.Go)
			a.printTable(t)
			return nil
		},
	}
}
