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

func newTable(first string) table {
	return table{{first, "REQUESTS", "GPU-HOURS", "WAKES", "WAITED", "MEAN", "P50", "P95", "P99", "MAX", "FAILED"}}
}

func (t *table) add(name string, o sim.Outcome) {
	if _, err := model.ParseName(name); err != nil {
		name = fmt.Sprintf("%.80q", name) // Clients choose the names in a log, so one may be long or hold control characters.
	}
	*t = append(*t, []string{
		name, strconv.Itoa(o.Requests), fmt.Sprintf("%.2f", o.GPUHours), strconv.Itoa(o.Wakes), fmt.Sprintf("%.1f%%", 100*waitedShare(o)),
		wait(o.Mean), wait(o.P50), wait(o.P95), wait(o.P99), wait(o.Max), strconv.Itoa(o.Failed),
	})
}

// modelTable lists the busiest model first, and the total last.
func modelTable(r sim.Result) table {
	t, uses := newTable("MODEL"), map[string]int{}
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
	t := newTable(r.question.Sweep.Key)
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

// Summary describes the trace in one sentence.
func (r *Report) Summary() string {
	first := r.choices[0]
	text := fmt.Sprintf("%s to %s over %s", count(first.Total.Requests, "request"), count(len(first.Models), "model"), brief(first.Duration.Round(time.Second)))
	if !r.start.IsZero() {
		text += r.start.Format(" from 2006-01-02 15:04 MST")
	}
	if r.question.Sweep.Key != loadTime {
		text += ", with a load time of " + brief(r.question.Setup.LoadTime)
	}
	if r.scheduled && r.start.IsZero() {
		text += "; the cron triggers are left out, since the trace has no dates"
	}
	return text + "."
}

// Recommendation names the best value of a sweep, in one or two lines. Without
// a sweep it is empty.
func (r *Report) Recommendation() string {
	if !r.swept() {
		return ""
	}
	limit := brief(r.question.AcceptWait)
	best := r.best()
	if best == nil {
		return fmt.Sprintf("No choice serves 95%% of requests within a wait of %s. Try other values, or a longer --accept-wait.", limit)
	}
	return fmt.Sprintf("The cheapest choice with a p95 wait within %s is %s=%s: %.2f GPU-hours, p95 wait %s.%s",
		limit, r.question.Sweep.Key, best.value, best.Total.GPUHours, wait(best.Total.P95), r.caveat())
}

// caveat warns when the simulation leaves out the cost of the swept setting.
func (r *Report) caveat() string {
	switch key := r.question.Sweep.Key; {
	case key == "maxConcurrency":
		return "\nBut a simulated pod does not slow down as it fills, so a higher value looks free. Measure it on a real server."
	case r.boundless && slices.Contains([]string{"capacityRPS", "maxReplicas", "minReplicasOnWake", "window", "hpa-stabilization"}, key):
		return "\nBut without maxConcurrency a simulated pod takes any load, so fewer replicas look free. Give it with --set."
	}
	return ""
}

func waitedShare(o sim.Outcome) float64 { return float64(o.Waited) / float64(max(o.Requests, 1)) }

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
