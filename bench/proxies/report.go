package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/test/proc"
)

type column struct {
	title    string
	decimals int
	of       func(sample) float64
}

var (
	cpuColumn      = column{"CPU per request, µs", 0, func(s sample) float64 { return s.cpu }}
	costColumns    = []column{cpuColumn, {"Peak RSS, MiB", 1, func(s sample) float64 { return s.peakMiB }}}
	latencyColumns = []column{
		{"Added p50, µs", 0, func(s sample) float64 { return s.p50 }},
		{"Added p99, µs", 0, func(s sample) float64 { return s.p99 }},
	}
)

// report prints one work's table in Markdown, and whether Rouse met its target.
func report(w *work, results []result, latency bool) {
	var bare []sample
	if i := slices.IndexFunc(results, func(r result) bool { return r.name == bareName }); i >= 0 {
		bare = results[i].rounds
	}
	columns := costColumns
	fmt.Printf("\n%s, %d clients", w.title, w.clients)
	if latency {
		columns = slices.Concat(costColumns, latencyColumns)
		fmt.Printf("; latency to the start of the answer's body at %d requests a second", w.rate)
	}
	fmt.Print(":\n\n")

	header := []string{"Proxy"}
	for _, c := range columns {
		if header = append(header, c.title); bare != nil {
			header = append(header, "× bare")
		}
	}
	printRow(header)
	fmt.Println("|---" + strings.Repeat("|--:", len(header)-1) + "|")
	for _, r := range results {
		row := []string{r.name}
		for _, c := range columns {
			switch row = append(row, c.values(r.rounds).format(c.decimals)); {
			case r.name == bareName:
				row = append(row, "1")
			case bare != nil:
				row = append(row, c.ratios(r.rounds, bare).format(2))
			}
		}
		printRow(row)
	}

	for _, r := range results {
		if r.rouse && bare != nil {
			ratio := cpuColumn.ratios(r.rounds, bare).median()
			fmt.Println()
			proc.Verdict(ratio <= w.target, "%s: %.2f × the bare proxy's CPU time (target: at most %v)", r.name, ratio, w.target)
		}
	}
}

func printRow(cells []string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

// A spread is one figure from each round, in rising order.
type spread []float64

func (c column) values(rounds []sample) (s spread) {
	for _, round := range rounds {
		s = append(s, c.of(round))
	}
	slices.Sort(s)
	return s
}

// ratios is empty if noise made the bare proxy seem faster than none.
func (c column) ratios(rounds, bare []sample) (s spread) {
	for i, round := range rounds {
		if c.of(bare[i]) <= 0 {
			return nil
		}
		s = append(s, c.of(round)/c.of(bare[i]))
	}
	slices.Sort(s)
	return s
}

func (s spread) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (s spread) format(decimals int) string {
	switch len(s) {
	case 0:
		return "noise"
	case 1:
		return fmt.Sprintf("%.*f", decimals, s[0])
	}
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, s.median(), decimals, s[0], decimals, s[len(s)-1])
}
