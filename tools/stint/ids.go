package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// parseID reads a job's id.
func parseID(text string) (uint64, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || id == 0 {
		return 0, usagef("%.60q is not a job id: ids are whole numbers from 1", text)
	}
	return id, nil
}

// parseIDs reads ids from arguments, each of which may hold several, as "$(stint list --ids)" does.
func parseIDs(args []string) ([]uint64, error) {
	var ids []uint64
	for _, arg := range args {
		words := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(words) == 0 {
			words = []string{arg} // most likely an unset variable, which must not pass for "no job"
		}
		for _, word := range words {
			id, err := parseID(word)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func formatID(id uint64) string { return strconv.FormatUint(id, 10) }

// oneID checks that the arguments are one id, and stores it.
func oneID(id *uint64) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return usagef("give one job's id")
		}
		*id, err = parseID(args[0])
		return err
	}
}
