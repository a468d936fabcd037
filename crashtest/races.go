package main

import (
	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/service/protocol"
)

// The ways that the forced races can go. A round that never saw one has not tested it.
const (
	cancelFirst  = "a cancel came first, and the attempt still succeeded"
	successFirst = "a success came first, and the cancel changed nothing"
	oldReport    = "an old attempt's report was refused while a new one ran"
	leaseFirst   = "a lease ended, and the late report still counted"
)

var races = []string{cancelFirst, successFirst, oldReport, leaseFirst}

// countRaces adds those that lie wholly within one stretch of history.
func countRaces(counts map[string]int, history oracle.History) {
	previous := map[uint64]string{} // each job's last event
	for _, e := range history.Events {
		succeeded := e.Outcome == protocol.OutcomeSucceeded
		switch before := previous[e.Job]; {
		case succeeded && before == "cancel_requested":
			counts[cancelFirst]++
		case succeeded && before == "resumed":
			counts[leaseFirst]++
		case e.Type == "report_refused" && before == "started":
			counts[oldReport]++
		}
		previous[e.Job] = e.Type
	}
	for _, call := range history.Calls {
		if reply, ok := call.Reply.(*protocol.Answers); ok && call.Request.Op() == protocol.OpCancel {
			if answer := reply.Jobs[0]; answer.State == protocol.Succeeded && !answer.CancelRequested {
				counts[successFirst]++
			}
		}
	}
}
