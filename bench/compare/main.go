// Command compare replays traces under Rouse and under the alternatives.
//
//	go run ./bench/compare [-tune] [-plots DIR] TRACE...
//
// A trace of one model is a contest of sizing. One of many models is a contest
// between a pool and fixed idle timers on the same GPUs.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/replay/chart"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

func main() {
	concurrency := flag.Int("concurrency", 8, "maxConcurrency, in a contest of sizing")
	loadTime := flag.Duration("load-time", time.Minute, "how long a pod takes to load")
	plots := flag.String("plots", "", "write a plot of each contest of sizing to this `folder`")
	tune := flag.Bool("tune", false, "replay only the first half of each trace, so that the second stays unseen")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("usage: compare [flags] TRACE...")
	}
	if *tune && *plots != "" {
		log.Fatal("-plots draws the second halves, which -tune leaves out")
	}
	for _, path := range flag.Args() {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		fmt.Println(name)
		tr, err := read(path)
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
		whole := contest{trace: tr, concurrency: *concurrency, loadTime: *loadTime}
		switch first, _, _ := whole.halves(); {
		case len(tr.Models) > 1 && *tune:
			err = comparePools(first.trace, *loadTime)
		case len(tr.Models) > 1:
			err = comparePools(tr, *loadTime)
		case *tune:
			_, err = report("first half", first)
		default:
			err = compareSizing(whole, name, *plots)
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
	tr, err := trace.Read(f, trace.Options{})
	if err == nil && tr.Requests[len(tr.Requests)-1].At < time.Second {
		return nil, errors.New("the trace is too short to have two halves")
	}
	return tr, err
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

// report prints how Rouse fares against each rival, and returns what to plot.
func report(title string, c contest) ([]chart.Series, error) {
	swept := make([][]score, len(rivals))
	var group errgroup.Group
	for i, r := range rivals {
		group.Go(func() (err error) {
			swept[i], err = c.sweep(r)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	fmt.Printf("  %s; the requests alone fill %.2f GPU-hours\n", title, c.work())
	point := func(s score) chart.Point { return chart.Point{X: s.gpuHours, Y: max(s.p95, 0.1)} }
	var ours []chart.Series
	var dearest float64
	for _, e := range entries {
		s, err := c.rouse(e)
		if err != nil {
			return nil, err
		}
		fmt.Printf("    %-26s %v\n", s.setup, s)
		byP95.print(s, swept)
		byMean.print(s, swept)
		dearest = max(dearest, s.gpuHours)
		ours = append(ours, chart.Series{Name: e.name, Style: chart.Dots, Points: []chart.Point{point(s)}})
	}
	series := make([]chart.Series, len(rivals))
	for i, r := range rivals {
		series[i] = chart.Series{Name: r.name, Style: chart.LineOfDots}
		for _, s := range byP95.frontier(swept[i]) {
			if s.gpuHours <= 3*dearest { // The rest would squeeze the plot.
				series[i].Points = append(series[i].Points, point(s))
			}
		}
	}
	return append(series, ours...), nil
}

// print sets Rouse's score against each rival's cheapest that matches its wait.
func (m measure) print(ours score, swept [][]score) {
	fmt.Printf("     by %s\n", m.name)
	for i, r := range rivals {
		best := m.frontier(swept[i])
		if j := slices.IndexFunc(best, func(s score) bool { return m.matches(s, ours) }); j >= 0 {
			fmt.Printf("      %-24s %v (%s); Rouse costs %+.0f%%\n", r.name, best[j], best[j].setup, 100*(ours.gpuHours/best[j].gpuHours-1))
		} else {
			fmt.Printf("      %-24s waits longer at every target\n", r.name)
		}
	}
	winners := slices.DeleteFunc(slices.Concat(swept...), func(s score) bool { return !m.beats(s, ours) })
	fmt.Printf("      points with both fewer GPU-hours and a shorter wait: %d\n", len(winners))
}
