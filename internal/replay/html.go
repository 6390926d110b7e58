package replay

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/replay/chart"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

//go:embed page.html
var pageSource string

// phoneWidth is what the page leaves of a screen of 360 pixels.
const phoneWidth = 328

type page struct {
	Title, Summary string
	Warnings       []string
	Basis          []Fact
	Sections       []section
}

// TableWidth returns the pixels that the widest table needs, if no row is to fold.
func (p page) TableWidth() int {
	// The first two are generous means, as only the viewer knows the font.
	const capital, digit, padding, firstColumn = 10, 9, 16, 150
	widest := 0
	for _, s := range p.Sections {
		width := firstColumn
		for i := 1; i < len(s.Table[0]); i++ {
			column := capital * len(s.Table[0][i])
			for _, row := range s.Table[1:] {
				column = max(column, digit*len(row[i]))
			}
			width += column + padding
		}
		widest = max(widest, width)
	}
	return widest
}

type section struct {
	Heading string
	Verdict []string
	Charts  []chart.Chart
	Table   table
}

// WriteHTML writes the report as one page that needs no other file. For a
// sweep, it shows the best choice over time, or failing that the safest.
func (r *Report) WriteHTML(w io.Writer, title string) error {
	p := page{Title: title, Summary: r.Summary(), Warnings: r.Warnings(), Basis: r.Basis()}
	shown, heading := &r.choices[0], ""
	if r.swept() {
		p.Sections = []section{{Verdict: r.Verdict(), Charts: []chart.Chart{r.sweepChart()}, Table: r.sweepTable()}}
		shown = cmp.Or(r.verdict().best, r.safest())
		heading = "With " + r.question.Sweep.Key + "=" + shown.value
	}
	p.Sections = append(p.Sections, section{Heading: heading, Charts: timelineCharts(shown.Result), Table: modelTable(shown.Result)})

	// A chart that is merely shrunk has text too small to read, so each is drawn twice.
	svg := func(c chart.Chart) template.HTML { return template.HTML(c.SVG()) } // A chart escapes its own text.
	narrow := func(c chart.Chart) chart.Chart {
		c.Width = phoneWidth
		return c
	}
	return template.Must(template.New("page").Funcs(template.FuncMap{"svg": svg, "narrow": narrow}).Parse(pageSource)).Execute(w, p)
}

// sweepChart joins the choices in order of cost. It plots the figures as the
// table rounds them, so that those that look equal there share a point and a label.
func (r *Report) sweepChart() chart.Chart {
	point := func(c *choice) chart.Point {
		return chart.Point{X: math.Round(c.Total.GPUHours*100) / 100, Y: math.Round(c.Total.P95.Seconds()*10) / 10}
	}
	plot := func(name string, style chart.Style, choices ...*choice) chart.Series {
		s := chart.Series{Style: style}
		for _, c := range choices {
			if c != nil {
				s.Name, s.Points = name, append(s.Points, point(c))
			}
		}
		return s
	}
	v := r.verdict()
	var failing []*choice
	sharing := map[chart.Point][]string{}
	for i := range r.choices {
		c, label := &r.choices[i], r.choices[i].value
		if c.Total.Failed > 0 {
			failing, label = append(failing, c), label+"*"
		}
		labels := sharing[point(c)]
		at := len(labels)
		if c == v.best {
			at = 0 // A long list is abridged.
		}
		sharing[point(c)] = slices.Insert(labels, at, label)
	}
	all := chart.Series{Name: r.question.Sweep.Key, Style: chart.LineOfDots}
	for p, labels := range sharing {
		p.Label = abridge(labels, " = ")
		all.Points = append(all.Points, p)
	}
	slices.SortFunc(all.Points, func(a, b chart.Point) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(b.Y, a.Y)) })
	best := plot("best", chart.Dots, v.best)
	if v.best != nil { // Its label moves to the top series, where it is never crowded out.
		i := slices.IndexFunc(all.Points, func(p chart.Point) bool { return p.X == best.Points[0].X && p.Y == best.Points[0].Y })
		best.Points[0].Label, all.Points[i].Label = all.Points[i].Label, ""
	}
	return chart.Chart{
		Title:  "Cost against waiting",
		Series: []chart.Series{all, plot("* fails requests", chart.Dots, failing...), best, plot("ties with the best", chart.Rings, v.ties...)},
		X:      chart.Axis{Label: "GPU-hours", Tight: true}, Y: chart.Axis{Label: "p95 wait, seconds"},
	}
}

func timelineCharts(r sim.Result) []chart.Chart {
	unit, label := timeUnit(r.Duration)
	series := func(name string, value func(sim.Point) float64) chart.Series {
		s := chart.Series{Name: name, Style: chart.Steps}
		for _, p := range r.Timeline {
			s.Points = append(s.Points, chart.Point{X: float64(p.At) / float64(unit), Y: value(p)})
		}
		return s
	}
	over := func(title, y string, series ...chart.Series) chart.Chart {
		return chart.Chart{Title: title, X: chart.Axis{Label: label}, Y: chart.Axis{Label: y}, Series: series, Height: 240}
	}
	return []chart.Chart{
		over("Demand", "requests per second", series("", func(p sim.Point) float64 { return p.Rate })),
		over("Replicas", "pods",
			series("holding GPUs", func(p sim.Point) float64 { return p.Replicas }),
			series("ready", func(p sim.Point) float64 { return p.Ready })),
		over("Waiting", "requests held", series("", func(p sim.Point) float64 { return p.Held })),
	}
}

func timeUnit(span time.Duration) (time.Duration, string) {
	switch {
	case span > 72*time.Hour:
		return 24 * time.Hour, "days"
	case span > 3*time.Hour:
		return time.Hour, "hours"
	case span > 3*time.Minute:
		return time.Minute, "minutes"
	}
	return time.Second, "seconds"
}
