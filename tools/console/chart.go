package console

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// maxColumns bounds the columns of a chart.
const maxColumns = 120

// steps lists the widths of a column in seconds. Each divides the next, so a merged bucket never straddles two columns.
func steps() []int64 {
	return []int64{1, 5, 10, 30, 60, 300, 900, 1800, 3600, 2 * 3600, 6 * 3600, 24 * 3600, 8 * 24 * 3600, 256 * 24 * 3600}
}

// window is a stretch of time in columns of Step seconds.
type window struct {
	From    int64 `json:"from"`
	Step    int64 `json:"step"`
	Columns int   `json:"columns"`
	until   int64
}

// chart has a value for each column of a window.
type chart struct {
	Depth        []int     `json:"depth"`
	Succeeded    []uint32  `json:"succeeded"`
	Unsuccessful []uint32  `json:"unsuccessful"`
	Started      []uint32  `json:"started"`
	WaitSum      []float64 `json:"wait_sum"`
	WaitMax      []float64 `json:"wait_max"`
}

// window covers the seconds before end, but no more than a minute of the time before the history.
func (h *history) window(end time.Time, seconds int64) window {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := window{until: end.Unix(), From: end.Unix() - 59}
	if h.first.Seq > 0 {
		w.From = min(w.From, max(w.until-seconds+1, h.first.Time.Unix()))
	}
	for _, w.Step = range steps() {
		if (w.until-w.From)/w.Step < maxColumns && (w.From >= h.coarseUntil || w.Step >= h.coarseWidth) {
			break
		}
	}
	w.From -= w.From % w.Step
	w.Columns = int((w.until-w.From)/w.Step) + 1
	return w
}

func (h *history) chart(queue string, w window) *chart {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := cmp.Or(h.series[queue], new(series))
	next := sort.Search(len(s.buckets), func(i int) bool { return s.buckets[i].second >= w.From })
	c := new(chart)
	for column := range int64(w.Columns) {
		sum := bucket{depth: s.gain(next)}
		for end := min(w.From+(column+1)*w.Step, w.until+1); next < len(s.buckets) && s.buckets[next].second < end; next++ {
			sum.absorb(&s.buckets[next])
		}
		c.Depth = append(c.Depth, max(s.base+sum.depth, 0))
		c.Succeeded, c.Unsuccessful = append(c.Succeeded, sum.succeeded), append(c.Unsuccessful, sum.unsuccessful)
		c.Started, c.WaitSum, c.WaitMax = append(c.Started, sum.started), append(c.WaitSum, sum.waitSum), append(c.WaitMax, sum.waitMax)
	}
	return c
}

// timeline is what the time slider shows.
type timeline struct {
	First point  `json:"first"`
	Last  point  `json:"last"`
	Marks []mark `json:"marks"`
	// Activity counts the starts and endings in equal parts of the time from First to Last.
	Activity []uint32 `json:"activity"`
}

// timeline stretches the history to end, if that is later.
func (h *history) timeline(end time.Time) *timeline {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := &timeline{First: h.first, Last: h.last, Marks: slices.Clone(h.marks)}
	if end.After(t.Last.Time) {
		t.Last.Time = end
	}
	from := t.First.Time.Unix()
	seconds := t.Last.Time.Unix() - from
	width := seconds/(2*maxColumns) + 1
	t.Activity = make([]uint32, seconds/width+1)
	for _, b := range cmp.Or(h.series[allQueues], new(series)).buckets {
		t.Activity[max(b.second-from, 0)/width] += b.started + b.succeeded + b.unsuccessful
	}
	return t
}

// progress says how much of a log that ends at lastSeq has been read, from 0 to 1.
func (h *history) progress(lastSeq uint64) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.complete {
		return 1
	}
	return min(float64(h.last.Seq-h.first.Seq)/float64(max(lastSeq, h.last.Seq+1)-h.first.Seq), 0.99)
}
