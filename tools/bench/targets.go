package main

import "slices"

// The rows of the comparison.
const (
	rowLife       = "submit, claim, finish; 64 connections"
	rowBatch      = "submit; 4 connections, batches of 100"
	rowDrain      = "drain a backlog; 4 connections, 100 at a time"
	rowConcurrent = "submit; 64 connections, one at a time"
	rowSingle     = "submit; 1 connection"
	rowMemory     = "memory with a backlog"
	rowRestart    = "kill -9 to first answer, same backlog"
	rowCommands   = "/bin/true on 2 slots"
	rowProcess    = "one submit process"
	rowFold       = "fold a log from its start"
)

// target is how far ahead Stint aims to be in a row.
type target struct {
	row string
	// against names a system. The default is the best peer in the row.
	against string
	lead    float64
	// p99 compares the 99th percentile instead of the row's value.
	p99 bool
}

var targets = []target{
	{row: rowLife, lead: 2},
	{row: rowBatch, lead: 2},
	{row: rowDrain, lead: 2},
	{row: rowConcurrent, lead: 1.3},
	{row: rowConcurrent, lead: 1, p99: true},
	{row: rowSingle, against: bareLoop, lead: 0.85},
	{row: rowMemory, against: redisName, lead: 2},
	{row: rowRestart, against: redisName, lead: 2},
	{row: rowCommands, against: xargs, lead: 0.8},
	{row: rowCommands, against: taskSpooler, lead: 1},
	{row: rowCommands, against: pueue, lead: 1},
	{row: rowProcess, against: pueue, lead: 1},
	{row: rowFold, against: writeRate, lead: 3},
}

// verdict is how Stint stands against a target.
type verdict struct {
	title, rival   string
	unit           unit
	ours, theirs   float64
	lead, required float64
}

func (v verdict) met() bool { return v.lead >= v.required }

// judge returns a verdict for each target of which both sides were measured.
func judge(summaries []summary) []verdict {
	var verdicts []verdict
	for _, t := range targets {
		ours := slices.IndexFunc(summaries, func(s summary) bool { return s.row == t.row && s.system == stint })
		var rival *summary
		for _, s := range summaries {
			eligible := s.row == t.row && s.system != stint && (t.against == "" || t.against == s.system)
			if eligible && (rival == nil || s.unit.lead(s.value, rival.value) > 1) {
				rival = &s
			}
		}
		if ours < 0 || rival == nil {
			continue
		}
		v := verdict{title: t.row, rival: rival.system, unit: rival.unit, ours: summaries[ours].value, theirs: rival.value, required: t.lead}
		if t.p99 {
			v.title, v.unit, v.ours, v.theirs = t.row+": p99", seconds, summaries[ours].p99, rival.p99
		}
		v.lead = v.unit.lead(v.ours, v.theirs)
		verdicts = append(verdicts, v)
	}
	return verdicts
}
