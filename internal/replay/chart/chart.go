// Package chart draws small charts as SVG, with no scripts and no outside fonts.
package chart

import (
	"cmp"
	"fmt"
	"html"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Chart is some series on a pair of axes.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
	Width  int // In pixels. Zero is 800.
	Height int // In pixels. Zero is 360.
}

// A Series is drawn in the order of its points. Those that are not finite are left out.
type Series struct {
	Name   string // For the legend, which leaves out a series with none.
	Style  Style
	Points []Point
}

// A Point may have a label, which is drawn where there is room for it.
type Point struct {
	X, Y  float64
	Label string
}

// A Style is a way to draw a series.
type Style int

// The styles.
const (
	Steps      Style = iota // Each Y holds until the next X.
	Dots                    // Points alone.
	LineOfDots              // Points, joined.
	Rings                   // A ring around each point, which leaves a dot there in view.
)

const (
	left, rightMargin = 64, 28
	// An axis has up to maxSteps, of at least minStep pixels if it is the horizontal one.
	maxSteps, minStep = 7, 60
	lineHeight        = 20
	// glyphWidth is a generous mean, as only the viewer knows the font.
	glyphWidth = 8
)

// palette is from Okabe and Ito's, which colour-blind readers can tell apart.
// These hold up on both backgrounds.
var palette = []string{"#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"}

// The chart paints its own background, since a page's theme may not be the system's.
const styleSheet = `<style>
.chart text{font:12px system-ui,sans-serif;fill:#3d444d}.chart .title{font-size:14px;font-weight:600}
.chart .paper{fill:#fff}.chart .grid{stroke:#888;stroke-opacity:.25}.chart .label{stroke:#fff;stroke-width:4;paint-order:stroke}
@media (prefers-color-scheme:dark){.chart text{fill:#c9d1d9}.chart .paper{fill:#0d1117}.chart .label{stroke:#0d1117}}
</style>`

// SVG returns the chart as an element that can be a file, or part of an HTML page.
func (c Chart) SVG() string {
	height := float64(cmp.Or(c.Height, 360))
	width := cmp.Or(c.Width, 800)
	right := width - rightMargin
	d := drawing{width: float64(width)}
	d.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" aria-label="%s" width="%d" height="%g" viewBox="0 0 %[2]d %[3]g">`,
		escape(c.Title), width, height)
	d.printf(`%s<rect class="paper" width="100%%" height="100%%"/>`, styleSheet)
	d.printf(`<text class="title" x="%d" y="%d">%s</text>`, left, lineHeight, escape(c.Title))
	top, bottom := d.legend(c.Series)+lineHeight, height-46

	var xs, ys []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			if p.finite() {
				xs, ys = append(xs, p.X), append(ys, p.Y)
			}
		}
	}
	d.x, d.y = c.X.fit(xs, left, float64(right), float64(min(maxSteps, (right-left)/minStep))), c.Y.fit(ys, bottom, top, maxSteps)
	for _, t := range d.x.ticks {
		d.printf(`<path class="grid" d="M%.1f %gV%g"/>`, d.x.place(t), top, bottom)
		d.text(d.x.place(t), bottom+17, "middle", format(t))
	}
	for _, t := range d.y.ticks {
		d.printf(`<path class="grid" d="M%d %.1fH%d"/>`, left, d.y.place(t), right)
		d.text(left-8, d.y.place(t)+4, "end", format(t))
	}
	d.text(float64(left+right)/2, height-10, "middle", c.X.Label)
	d.printf(`<text transform="translate(16 %g) rotate(-90)" text-anchor="middle">%s</text>`, (top+bottom)/2, escape(c.Y.Label))
	for i, s := range c.Series {
		d.series(s, palette[i%len(palette)])
	}
	d.labelPoints(c.Series)
	d.printf(`</svg>`)
	return d.String()
}

type drawing struct {
	strings.Builder
	width float64
	x, y  scale
	// dots and labels are what a further label must keep clear of.
	dots, labels []box
}

func (d *drawing) printf(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

func (d *drawing) text(x, y float64, anchor, text string) {
	d.printf(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, escape(text))
}

// legend returns the baseline of its last row.
func (d *drawing) legend(series []Series) float64 {
	right := d.width - rightMargin
	x, y := right, float64(lineHeight)
	for i, s := range series {
		if s.Name == "" {
			continue
		}
		span := 30 + textWidth(s.Name)
		if x+span > right {
			x, y = left, y+lineHeight
		}
		d.printf(`<rect x="%g" y="%g" width="10" height="10" rx="2" fill="%s"/>`, x, y-9, palette[i%len(palette)])
		d.text(x+15, y, "start", s.Name)
		x += span
	}
	return y
}

func (d *drawing) series(s Series, colour string) {
	var path []byte
	for _, p := range s.Points {
		if !p.finite() {
			continue
		}
		x, y := d.x.place(p.X), d.y.place(p.Y)
		switch {
		case path == nil:
			path = fmt.Appendf(path, "M%.1f %.1f", x, y)
		case s.Style == Steps:
			path = fmt.Appendf(path, "H%.1fV%.1f", x, y)
		default:
			path = fmt.Appendf(path, "L%.1f %.1f", x, y)
		}
		if s.Style != Steps {
			d.dots = append(d.dots, box{x - 4, x + 4, y - 4, y + 4})
		}
		switch s.Style {
		case Dots, LineOfDots:
			d.printf(`<circle cx="%.1f" cy="%.1f" r="4" fill="%s"/>`, x, y, colour)
		case Rings:
			d.printf(`<circle cx="%.1f" cy="%.1f" r="7" fill="none" stroke="%s" stroke-width="2"/>`, x, y, colour)
		case Steps:
		}
	}
	if path != nil && (s.Style == Steps || s.Style == LineOfDots) {
		d.printf(`<path d="%s" fill="none" stroke="%s" stroke-width="1.5" stroke-linejoin="round"/>`, path, colour)
	}
}

func textWidth(text string) float64 { return float64(glyphWidth * utf8.RuneCountInString(text)) }

// escape also replaces the characters that XML has no way to write.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return utf8.RuneError
		}
		return r
	}, text))
}
