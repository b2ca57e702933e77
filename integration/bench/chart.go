package main

import (
	"fmt"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartWidth = 720
	barsLeft   = 200
	longestBar = 460
	barPitch   = 17
	groupGap   = 11
)

// A picture cannot see the theme of the page that it is on, so it brings its own
// background, and follows the reader's preference.
const chartStyle = `<style>
svg { font: 12px system-ui, sans-serif; --page: #fff; --ink: #1f2328; --own: #0969da; --peer: #8c959f }
@media (prefers-color-scheme: dark) { svg { --page: #0d1117; --ink: #e6edf3; --own: #4493f8; --peer: #6e7681 } }
text { fill: var(--ink, #1f2328) }
rect { fill: var(--peer, #8c959f) }
.page { fill: var(--page, #fff) }
.lockstep { fill: var(--own, #0969da) }
.ceiling, .limit { fill: none; stroke: var(--peer, #8c959f) }
</style>`

// chart draws a bar for each median rate of the standard workloads, all to one scale, as SVG.
func (r results) chart(workloads []workload) []byte {
	standard := namesOf(standardWorkloads(1))
	workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !slices.Contains(standard, w.name) })
	var top float64
	for _, w := range workloads {
		rate, _ := r.fastest(w.name, r.ran(w.name)...)
		top = max(top, rate)
	}
	const title = "Records a second"
	body := fmt.Appendf(nil, `<text x="12" y="22" font-weight="bold" font-size="14">%s</text>`+"\n", title)
	y := 38
	for _, w := range workloads {
		ran := r.ran(w.name)
		if len(ran) == 0 {
			continue
		}
		body = fmt.Appendf(body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+11, w.name)
		for _, s := range ran {
			rate := r.summary(w.name, s).rate
			length := longestBar * rate / top
			body = fmt.Appendf(body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barsLeft-8, y+11, s)
			body = fmt.Appendf(body, `<rect class="%s" x="%d" y="%d" width="%.0f" height="13"/>`, s, barsLeft, y, length)
			body = fmt.Appendf(body, `<text x="%.0f" y="%d">%s</text>`+"\n", barsLeft+length+6, y+11, perSecond(rate))
			y += barPitch
		}
		y += groupGap
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
%s
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
%[5]s</svg>
`, chartWidth, y, title, chartStyle, body)
}
