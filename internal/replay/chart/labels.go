package chart

import "slices"

const (
	glyphHeight = 12
	// labelGap keeps two labels from reading as one.
	labelGap = 12
	// standOff is the distance from a point to its label, each way.
	standOff = 6
)

type box struct{ left, right, top, bottom float64 }

func (b box) overlaps(other box) bool {
	return b.left < other.right && other.left < b.right && b.top < other.bottom && other.top < b.bottom
}

// A placement is one place for a label.
type placement struct {
	box
	anchor string // The end of the text that is nearest to its point.
}

// labelPoints starts with the series on top, since a label that finds no room is left out.
func (d *drawing) labelPoints(series []Series) {
	for _, s := range slices.Backward(series) {
		for _, p := range s.Points {
			if p.Label != "" && p.finite() {
				d.label(d.x.place(p.X), d.y.place(p.Y), p.Label)
			}
		}
	}
}

func (d *drawing) label(x, y float64, text string) {
	places := d.placements(x, y, textWidth(text))
	i := slices.IndexFunc(places, d.isClear)
	if i < 0 && len(d.labels) > 0 {
		return
	}
	p := places[max(i, 0)] // The first label is the one that matters, whatever it covers.
	d.labels = append(d.labels, box{p.left - labelGap, p.right + labelGap, p.top - 2, p.bottom + 2})
	at := p.left
	if p.anchor == "end" {
		at = p.right
	}
	d.printf(`<text class="label" x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, at, p.bottom, p.anchor, escape(text))
}

// placements returns the corners around a point where a label stays within the chart, best first.
func (d *drawing) placements(x, y, width float64) []placement {
	var places []placement
	for _, bottom := range []float64{y - standOff, y + standOff + glyphHeight} {
		if bottom > d.y.from { // Below are the axis's own labels.
			continue
		}
		top := bottom - glyphHeight
		if start := x + standOff; start+width <= d.width {
			places = append(places, placement{box{start, start + width, top, bottom}, "start"})
		}
		if end := x - standOff; end-width >= left {
			places = append(places, placement{box{end - width, end, top, bottom}, "end"})
		}
	}
	if places == nil { // It is too long for either side.
		end := min(left+width, d.width)
		places = []placement{{box{end - width, end, y - standOff - glyphHeight, y - standOff}, "end"}}
	}
	return places
}

func (d *drawing) isClear(p placement) bool {
	return !slices.ContainsFunc(d.labels, p.overlaps) && !slices.ContainsFunc(d.dots, p.overlaps)
}
