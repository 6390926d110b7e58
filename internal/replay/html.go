package replay

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/replay/chart"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

//go:embed page.html
var pageSource string

type page struct {
	Title, Summary string
	Sections       []section
}

type section struct {
	Heading, Text string
	Charts        []chart.Chart
	Table         table
}

// WriteHTML writes the report as one page that needs no other file. For a
// sweep, it shows the best choice over time, or failing that the shortest wait.
func (r *Report) WriteHTML(w io.Writer, title string) error {
	p := page{Title: title, Summary: r.Summary()}
	shown, heading := &r.choices[0], ""
	if r.swept() {
		p.Sections = []section{{Text: r.Recommendation(), Charts: []chart.Chart{r.sweepChart()}, Table: r.sweepTable()}}
		if shown = r.best(); shown == nil {
			shown = new(slices.MinFunc(r.choices, func(a, b choice) int { return cmp.Compare(a.Total.P95, b.Total.P95) }))
		}
		heading = "With " + r.question.Sweep.Key + "=" + shown.value
	}
	p.Sections = append(p.Sections, section{Heading: heading, Charts: timelineCharts(shown.Result), Table: modelTable(shown.Result)})

	svg := func(c chart.Chart) template.HTML { return template.HTML(c.SVG()) } // A chart escapes its own text.
	return template.Must(template.New("page").Funcs(template.FuncMap{"svg": svg}).Parse(pageSource)).Execute(w, p)
}

func (r *Report) sweepChart() chart.Chart {
	point := func(c choice) chart.Point {
		return chart.Point{X: c.Total.GPUHours, Y: c.Total.P95.Seconds(), Label: c.value}
	}
	series := []chart.Series{{Name: r.question.Sweep.Key, Style: chart.LineOfDots}}
	for _, c := range r.choices {
		series[0].Points = append(series[0].Points, point(c))
	}
	if best := r.best(); best != nil {
		series = append(series, chart.Series{Name: "cheapest accepted", Style: chart.Dots, Points: []chart.Point{point(*best)}})
	}
	return chart.Chart{
		Title: "Cost against waiting", Series: series,
		X: chart.Axis{Label: "GPU-hours", Tight: true}, Y: chart.Axis{Label: "p95 wait, seconds"},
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
