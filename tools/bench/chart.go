package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart has its own background, because a page's theme need not be the browser's.
const chartStyle = `<style>
text { font: 13px sans-serif; fill: #1f2328 } .title { font-size: 16px; font-weight: bold } .value { font-weight: bold }
.page { fill: #fff } .faint { fill: #59636e; font-size: 12px } .grid { stroke: #d1d9e0 } .level { stroke: #59636e }
.met { fill: #4493f8 } .short { fill: #e8890c } .target { stroke: #1f2328; stroke-width: 2.5 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .faint { fill: #9198a1 } .grid { stroke: #30363d } .level { stroke: #9198a1 }
  .met { fill: #1f6feb } .short { fill: #bd6b00 } .target { stroke: #f0f6fc }
}
</style>`

// chart draws each lead as a bar from 1x on a logarithmic scale, with a mark at its target.
func chart(verdicts []verdict) string {
	const (
		width, left, right, top, rowHeight = 900, 340, 770, 72, 38
		lowest, highest                    = -2.0, 3.0 // as powers of two
	)
	x := func(ratio float64) float64 {
		return left + (right-left)*(min(max(math.Log2(ratio), lowest), highest)-lowest)/(highest-lowest)
	}
	bottom := top + rowHeight*len(verdicts)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" role="img">`, width, bottom+36)
	draw(`<title>Stint's lead in each workload</title>%s<rect class="page" width="100%%" height="100%%" rx="6"/>`, chartStyle)
	draw(`<text class="title" x="16" y="28">How many times better Stint is</text>`)
	draw(`<text class="faint" x="16" y="48">Right of 1x, Stint is ahead. The upright mark is the target. An arrow is a bar that runs off the scale.</text>`)
	for power := lowest; power <= highest; power++ {
		class, ratio := "grid", math.Exp2(power)
		if power == 0 {
			class = "level"
		}
		draw(`<path class="%s" d="M%.1f %dV%d"/>`, class, x(ratio), top-4, bottom)
		draw(`<text class="faint" x="%.1f" y="%d" text-anchor="middle">%gx</text>`, x(ratio), bottom+18, ratio)
	}
	for i, v := range verdicts {
		y, class, label := top+rowHeight*i, "met", times(v.lead)
		if !v.met() {
			class, label = "short", label+", short"
		}
		draw(`<text x="16" y="%d">%s</text>`, y+14, html.EscapeString(v.title))
		draw(`<text class="faint" x="16" y="%d">against %s</text>`, y+29, html.EscapeString(v.rival))
		tip := 0.0
		if power := math.Log2(v.lead); power < lowest || power > highest {
			tip = math.Copysign(12, power)
		}
		draw(`<path class="%s" d="M%.1f %dH%.1fl%g 9l%g 9H%.1fz"/>`, class, x(1), y+8, x(v.lead), tip, 0-tip, x(1))
		draw(`<path class="target" d="M%.1f %dv28"/>`, x(v.required), y+3)
		draw(`<text class="value" x="%d" y="%d">%s</text>`, right+22, y+22, label)
	}
	return svg.String() + "</svg>\n"
}
