package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// A table is rows of cells, for the terminal and the page alike. The first is its header.
type table [][]string

// extraColumns are shown only if the total has something in them.
var extraColumns = []struct {
	name  string
	shown func(total sim.Outcome) bool
	cell  func(sim.Outcome) string
}{
	{"CACHED", func(o sim.Outcome) bool { return o.PromptTokens > 0 }, func(o sim.Outcome) string { return fmt.Sprintf("%.1f%%", 100*cachedShare(o)) }},
	{"UNPARKS", func(o sim.Outcome) bool { return o.Unparks > 0 }, func(o sim.Outcome) string { return strconv.Itoa(o.Unparks) }},
	{"BATCH", hasBatch, func(o sim.Outcome) string { return strconv.Itoa(o.Batch) }},
	{"GIVEN-UP", hasBatch, func(o sim.Outcome) string { return strconv.Itoa(o.BatchGivenUp) }},
	{"TTFT", hasEngine, func(o sim.Outcome) string { return wait(o.TTFT) }},
	{"TPOT", hasEngine, func(o sim.Outcome) string { return fmt.Sprintf("%.0fms", milliseconds(o.TPOT)) }},
}

func hasBatch(o sim.Outcome) bool { return o.Batch > 0 }

func hasEngine(o sim.Outcome) bool { return o.TTFT > 0 }

func newTable(first string, totals ...sim.Outcome) table {
	header := []string{first, "REQUESTS", "GPU-HOURS", "WAKES", "WAITED", "MEAN", "P50", "P95", "P99", "MAX", "FAILED"}
	for _, c := range extraColumns {
		if slices.ContainsFunc(totals, c.shown) {
			header = append(header, c.name)
		}
	}
	return table{header}
}

// displayName quotes an odd name. Clients choose the names in a log, so one may
// be long or hold control characters.
func displayName(name string) string {
	if _, err := model.ParseName(name); err != nil {
		return fmt.Sprintf("%.80q", name)
	}
	return name
}

func (t *table) add(name string, o sim.Outcome) {
	row := []string{
		displayName(name), strconv.Itoa(o.Requests), fmt.Sprintf("%.2f", o.GPUHours), strconv.Itoa(o.Wakes), fmt.Sprintf("%.1f%%", 100*waitedShare(o)),
		wait(o.Mean), wait(o.P50), wait(o.P95), wait(o.P99), wait(o.Max), strconv.Itoa(o.Failed),
	}
	for _, c := range extraColumns {
		if slices.Contains((*t)[0], c.name) {
			row = append(row, c.cell(o))
		}
	}
	*t = append(*t, row)
}

// modelTable lists the busiest model first, and the total last.
func modelTable(r sim.Result) table {
	t, uses := newTable("MODEL", r.Total), map[string]int{}
	for _, m := range r.Models {
		uses[m.Model.Name]++
	}
	for _, m := range slices.SortedStableFunc(slices.Values(r.Models), func(a, b sim.ModelOutcome) int { return cmp.Compare(b.Requests, a.Requests) }) {
		if uses[m.Model.Name] > 1 {
			t.add(m.Model.String(), m.Outcome)
		} else {
			t.add(m.Model.Name, m.Outcome)
		}
	}
	if len(r.Models) > 1 {
		t.add("TOTAL", r.Total)
	}
	return t
}

func (r *Report) sweepTable() table {
	totals := make([]sim.Outcome, len(r.choices))
	for i, c := range r.choices {
		totals[i] = c.Total
	}
	t := newTable(r.question.Sweep.Key, totals...)
	for _, c := range r.choices {
		t.add(c.value, c.Total)
	}
	return t
}

// Rows returns the report's table, header first. It has a row for each value of
// a sweep, or else for each model. The first column is a name, and the others are figures.
func (r *Report) Rows() [][]string {
	if r.swept() {
		return r.sweepTable()
	}
	return modelTable(r.choices[0].Result)
}

func waitedShare(o sim.Outcome) float64 { return float64(o.Waited) / float64(max(o.Requests, 1)) }

func cachedShare(o sim.Outcome) float64 {
	return float64(o.CachedTokens) / float64(max(o.PromptTokens, 1))
}

func wait(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// brief writes 5m for 5m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
