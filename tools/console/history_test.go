package console

import (
	"slices"
	"testing"
	"time"

	"github.com/stint/stint/service/protocol"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func after(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func (h *history) happen(second int, queue, eventType string, state protocol.State, ready time.Time) {
	h.add(&protocol.Event{Seq: h.last.Seq + 1, Time: after(second), Type: eventType, Queue: queue, State: state}, ready)
}

func total[N uint32 | float64](values []N) (sum N) {
	for _, value := range values {
		sum += value
	}
	return sum
}

func TestChartsFollowTheEvents(t *testing.T) {
	h := newHistory()
	h.happen(0, "a", "submitted", protocol.Accepted, time.Time{})
	h.happen(0, "a", "submitted", protocol.Accepted, time.Time{})
	h.happen(1, "b", "submitted", protocol.Accepted, time.Time{})
	h.happen(3, "a", "started", protocol.Running, after(0))
	h.happen(3, "b", "started", protocol.Running, after(1))
	h.happen(4, "a", "ended", protocol.Succeeded, time.Time{})
	h.happen(2, "b", "ended", protocol.Failed, time.Time{}) // the wall clock was set back

	w := h.window(after(59), 3600)
	all, a := h.chart(allQueues, w), h.chart("a", w)
	if w.From != epoch.Unix() || w.Step != 1 || w.Columns != 60 {
		t.Fatalf("the window is %+v", w)
	}
	if !slices.Equal(all.Depth[:6], []int{2, 3, 3, 3, 1, 1}) || !slices.Equal(a.Depth[:6], []int{2, 2, 2, 2, 1, 1}) {
		t.Errorf("the depths are %v and %v", all.Depth, a.Depth)
	}
	if all.Started[3] != 2 || all.WaitSum[3] != 5 || all.WaitMax[3] != 3 || all.Succeeded[4] != 1 || all.Unsuccessful[4] != 1 || total(a.Unsuccessful) != 0 {
		t.Errorf("the chart is %+v", all)
	}
	if past := h.chart(allQueues, h.window(after(3), 3600)); total(past.Succeeded) != 0 || past.Depth[len(past.Depth)-1] != 3 {
		t.Errorf("a past chart shows what came later: %+v", past)
	}
	h.anchor([]protocol.Queue{{Name: "a", Jobs: protocol.Counts{Accepted: 11}}})
	if got := h.chart("a", w).Depth; got[0] != 12 || got[59] != 11 {
		t.Errorf("with ten jobs from before the history, the depths are %v", got)
	}
}

func TestALongHistoryIsBoundedAndLosesNoCount(t *testing.T) {
	const seconds = 3 * 24 * 3600
	h := newHistory()
	for second := range seconds {
		h.happen(second, "a", "submitted", protocol.Accepted, time.Time{})
		h.happen(second, "a", "ended", protocol.Succeeded, time.Time{})
	}
	if kept := len(h.series["a"].buckets) + len(h.series[allQueues].buckets); kept > maxBuckets {
		t.Errorf("%d buckets are kept", kept)
	}
	whole := h.window(after(seconds-1), seconds)
	if got := total(h.chart("a", whole).Succeeded); got != seconds || whole.Columns > maxColumns+1 {
		t.Errorf("%d columns count %d of %d jobs", whole.Columns, got, seconds)
	}
	old := h.window(after(3599), 60)
	if got := h.chart("a", old).Succeeded; int64(slices.Min(got)) != old.Step || int64(slices.Max(got)) != old.Step {
		t.Errorf("one job a second shows as %v in columns of %d seconds", got, old.Step)
	}
}
