package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// filterFlags select jobs.
type filterFlags struct {
	flags  *pflag.FlagSet
	filter protocol.Filter
	states []string
	all    bool
}

func (a *app) addFilterFlags(cmd *cobra.Command) *filterFlags {
	f := &filterFlags{flags: cmd.Flags()}
	f.flags.SortFlags = false
	f.flags.StringArrayVarP(&f.states, "state", "s", nil, "jobs in these `states`, such as failed,expired")
	f.flags.StringVarP(&f.filter.Queue, "queue", "q", "", "jobs in the queue with this `name`")
	f.flags.StringVarP(&f.filter.Label, "label", "l", "", "jobs with this `text` as their label")
	f.flags.Var(human.TimeFlag(&f.filter.Since, human.Past), "since", "jobs submitted since: 2h, yesterday, '2030-01-31 09:00'")
	f.flags.StringVar(&f.filter.Kind, "kind", "", "jobs of the kind with this `name`")
	f.flags.StringVar(&f.filter.Group, "group", "", "jobs in the group with this `name`")
	f.flags.Var(human.IdentityFlag(&f.filter.Owner), "owner", "jobs of this user, if you are an administrator")
	_ = cmd.RegisterFlagCompletionFunc("state", completeWords(protocol.States))
	_ = cmd.RegisterFlagCompletionFunc("queue", a.completeQueues)
	return f
}

// addSelectionFlags is for a command that takes ids or a filter. Ids complete to jobs in the given states.
func (a *app) addSelectionFlags(cmd *cobra.Command, states []protocol.State) *filterFlags {
	f := a.addFilterFlags(cmd)
	f.flags.BoolVar(&f.all, "all", false, "every job, with no other filter")
	cmd.ValidArgsFunction = a.completeIDs(states...)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		filtered := f.all || slices.ContainsFunc([]string{"state", "queue", "label", "since", "kind", "group", "owner"}, f.flags.Changed)
		switch {
		case filtered && len(args) > 0:
			return usagef("give ids or a filter, not both")
		case !filtered && len(args) == 0:
			return usagef("give ids, a filter such as --queue or --label, or --all")
		}
		if _, err := parseIDs(args); err != nil {
			return err
		}
		_, err := f.parse(nil)
		return err
	}
	return f
}

// parse returns the filter. Where it names no state, it has the usual ones.
func (f *filterFlags) parse(usual []protocol.State) (protocol.Filter, error) {
	filter := f.filter
	for _, list := range f.states {
		for word := range strings.SplitSeq(list, ",") {
			state := protocol.State(strings.ToLower(strings.TrimSpace(word)))
			if state == "cancelled" { // as many people spell it
				state = protocol.Canceled
			}
			if !slices.Contains(protocol.States, state) {
				return filter, usagef("%.60q is not a state; the states are %s", word, strings.Join(words(protocol.States), ", "))
			}
			filter.States = append(filter.States, state)
		}
	}
	if filter.States == nil {
		filter.States = usual
	}
	return filter, refuseEmpty(f.flags, "queue", "label", "kind", "group")
}

// selectIDs returns the ids that were named, or else all that match now.
func (f *filterFlags) selectIDs(ctx context.Context, c *client.Client, args []string, usual []protocol.State) ([]uint64, error) {
	if len(args) > 0 {
		return parseIDs(args)
	}
	filter, err := f.parse(usual)
	if err != nil {
		return nil, err
	}
	var ids []uint64
	for page, err := range c.Pages(ctx, protocol.List{Filter: filter, IDsOnly: true}) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, page.IDs...)
	}
	return ids, nil
}

// refuseUnused keeps a mistyped name from passing for work that is all done.
func (f *filterFlags) refuseUnused(ctx context.Context, c *client.Client) error {
	names := protocol.Filter{Queue: f.filter.Queue, Label: f.filter.Label, Kind: f.filter.Kind, Group: f.filter.Group}
	if names.Queue+names.Label+names.Kind+names.Group == "" {
		return nil
	}
	var page protocol.Page
	err := c.Call(ctx, &protocol.List{Filter: names, IDsOnly: true, Limit: 1}, &page)
	if err == nil && len(page.IDs) == 0 {
		return protocol.Errorf(protocol.NotFound, "no job matches, in any state; check the filter's spelling")
	}
	return err
}

func words[S ~string](values []S) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = string(value)
	}
	return list
}
