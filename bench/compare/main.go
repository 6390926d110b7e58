// Command compare replays traces under Rouse and under the alternatives.
//
//	go run ./bench/compare [-plots DIR] TRACE...
//
// A trace of one model is a contest of sizing. One of many models is a contest
// between a pool and fixed idle timers on the same GPUs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/chart"
	"github.com/rouse-scaler/rouse/internal/trace"
)

func main() {
	concurrency := flag.Int("concurrency", 8, "maxConcurrency, in a contest of sizing")
	loadTime := flag.Duration("load-time", time.Minute, "how long a pod takes to load")
	plots := flag.String("plots", "", "write a plot of each contest of sizing to this `folder`")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("usage: compare [flags] TRACE...")
	}
	for _, path := range flag.Args() {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		fmt.Println(name)
		tr, err := read(path)
		switch {
		case err != nil:
		case len(tr.Models) > 1:
			err = comparePools(tr, *loadTime)
		default:
			err = compareSizing(contest{trace: tr, concurrency: *concurrency, loadTime: *loadTime}, name, *plots)
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

func read(path string) (*trace.Trace, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return trace.Read(f, trace.Options{})
}

func compareSizing(whole contest, name, plots string) error {
	first, second, cold := whole.halves()
	if _, err := report("first half, on which the defaults were tuned", first); err != nil {
		return err
	}
	series, err := report("second half", second)
	if err != nil {
		return err
	}
	if _, err := report("second half, from a cold start", cold); err != nil || plots == "" {
		return err
	}
	plot := chart.Chart{
		Title: name + ", second half", Series: series,
		X: chart.Axis{Label: "GPU-hours"}, Y: chart.Axis{Label: "p95 wait in seconds; 0.1 or less is at the bottom", Log: true},
	}
	return os.WriteFile(filepath.Join(plots, name+".svg"), []byte(plot.SVG()), 0o644)
}

// report prints how Rouse fares against each rival, and returns the points.
func report(title string, c contest) ([]chart.Series, error) {
	ours, err := c.rouse()
	if err != nil {
		return nil, err
	}
	point := func(s score) chart.Point { return chart.Point{X: s.gpuHours, Y: max(s.p95, 0.1)} }
	fmt.Printf("  %s\n    %-14s %5.2f GPU-hours, p95 wait %.1f s\n", title, "Rouse", ours.gpuHours, ours.p95)
	var series []chart.Series
	beaten := 0
	for _, r := range rivals {
		scores, err := c.sweep(r)
		if err != nil {
			return nil, err
		}
		dots := chart.Series{Name: r.name, Style: chart.Dots}
		for _, s := range scores {
			if s.gpuHours < ours.gpuHours && s.p95 < ours.p95 {
				beaten++
			}
			if s.gpuHours <= 4*ours.gpuHours { // The rest would squeeze the plot.
				dots.Points = append(dots.Points, point(s))
			}
		}
		series = append(series, dots)
		if best, ok := cheapest(scores, ours.p95); ok {
			fmt.Printf("    %-14s %5.2f GPU-hours, p95 wait %.1f s, at its cheapest target that waits no longer (%.1f); Rouse costs %+.0f%%\n",
				r.name, best.gpuHours, best.p95, best.target, 100*(ours.gpuHours/best.gpuHours-1))
		} else {
			fmt.Printf("    %-14s waits longer at every target\n", r.name)
		}
	}
	fmt.Printf("    points with both fewer GPU-hours and a shorter wait: %d\n", beaten)
	labelled := point(ours)
	labelled.Label = "Rouse"
	return append(series, chart.Series{Name: "Rouse", Style: chart.Dots, Points: []chart.Point{labelled}}), nil
}
