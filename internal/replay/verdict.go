package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// tiePercent is how much dearer than the cheapest a choice may be, and still tie with it.
const tiePercent = 2

// A verdict is the outcome of a sweep.
type verdict struct {
	best *choice // Nil if no choice is accepted.
	// ties cost about as much as best, and like it fail some requests or none.
	ties []*choice
	// failing is the cheapest accepted choice that lost by failing requests, or nil.
	failing *choice
}

// judge prefers the accepted choices that fail no request. Among those that tie
// for the lowest cost, it takes the fewest failures, and then the shortest wait.
func judge(choices []choice, acceptWait time.Duration) verdict {
	var clean, failing []*choice
	for i := range choices {
		switch c := &choices[i]; {
		// A short holdTimeout must not pass by failing the requests that would wait.
		case c.Total.P95 > acceptWait || c.Total.Failed*20 > c.Total.Requests:
		case c.Total.Failed > 0:
			failing = append(failing, c)
		default:
			clean = append(clean, c)
		}
	}
	var v verdict
	ranked := rankCheapest(clean)
	if others := rankCheapest(failing); len(ranked) == 0 {
		ranked = others
	} else if len(others) > 0 && others[0].Total.GPUHours <= withTies(ranked[0]) {
		v.failing = others[0]
	}
	if len(ranked) > 0 {
		v.best, v.ties = ranked[0], ranked[1:]
	}
	return v
}

// rankCheapest returns the choices that tie for the lowest cost, best first.
func rankCheapest(choices []*choice) []*choice {
	if len(choices) == 0 {
		return nil
	}
	limit := withTies(slices.MinFunc(choices, byCost))
	tied := slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool { return c.Total.GPUHours > limit })
	slices.SortStableFunc(tied, func(a, b *choice) int { return cmp.Or(byService(a, b), byCost(a, b)) })
	return tied
}

func withTies(c *choice) float64 { return c.Total.GPUHours * (1 + tiePercent/100.0) }

func byCost(a, b *choice) int { return cmp.Compare(a.Total.GPUHours, b.Total.GPUHours) }

func byService(a, b *choice) int {
	return cmp.Or(cmp.Compare(a.Total.Failed, b.Total.Failed), cmp.Compare(a.Total.P95, b.Total.P95), cmp.Compare(a.Total.Mean, b.Total.Mean))
}

func (r *Report) verdict() verdict { return judge(r.choices, r.question.AcceptWait) }

// Verdict names the best value of a sweep, and what qualifies that, in
// sentences. Without a sweep it is empty.
func (r *Report) Verdict() []string {
	if !r.swept() {
		return nil
	}
	v, limit := r.verdict(), brief(r.question.AcceptWait)
	if v.best == nil {
		return []string{fmt.Sprintf("No choice serves 95%% of requests within a wait of %s. Try other values, or a longer --accept-wait.", limit)}
	}
	describe := func(c *choice) string {
		return fmt.Sprintf("%s=%s: %.2f GPU-hours, p95 wait %s", r.question.Sweep.Key, c.value, c.Total.GPUHours, wait(c.Total.P95))
	}
	fails := func(c *choice) string {
		return fmt.Sprintf("fails %d of %s", c.Total.Failed, count(c.Total.Requests, "request"))
	}
	lines := []string{fmt.Sprintf("The cheapest choice with a p95 wait within %s and no failed request is %s.", limit, describe(v.best))}
	if v.best.Total.Failed > 0 {
		lines = []string{
			fmt.Sprintf("The cheapest choice with a p95 wait within %s is %s. It %s.", limit, describe(v.best), fails(v.best)),
			"Every choice within that wait fails some requests.",
		}
		if safest := r.safest(); safest.Total.Failed < v.best.Total.Failed {
			lines[1] += fmt.Sprintf(" The fewest failures, %d, are with %s.", safest.Total.Failed, describe(safest))
		}
	}
	if len(v.ties) > 0 {
		lines = append(lines, fmt.Sprintf("These tie with it, within %d%% in cost: %s. A tie goes to fewer failures, and then to the shorter wait.",
			tiePercent, abridge(values(v.ties), ", ")))
	}
	if v.failing != nil {
		lines = append(lines, fmt.Sprintf("%s=%s costs %.2f GPU-hours, but %s.", r.question.Sweep.Key, v.failing.value, v.failing.Total.GPUHours, fails(v.failing)))
	}
	if caveat := r.caveat(); caveat != "" {
		lines = append(lines, caveat)
	}
	return lines
}

// safest returns the choice that serves requests best, whatever it costs.
func (r *Report) safest() *choice {
	return new(slices.MinFunc(r.choices, func(a, b choice) int { return cmp.Or(byService(&a, &b), byCost(&a, &b)) }))
}

// caveat warns when the simulation leaves out the cost of the swept setting.
func (r *Report) caveat() string {
	switch key := r.question.Sweep.Key; {
	case key == "maxConcurrency" && r.question.Setup.Engine == nil:
		return "But a simulated pod does not slow down as it fills, so a higher value looks free. Measure it on a real server."
	case r.question.Setup.Engine != nil:
		return "But that wait is only the one in Rouse. TTFT and TPOT show what the pods add."
	case len(r.unlimited) > 0 && slices.Contains([]string{"capacityRPS", "maxReplicas", "minReplicasOnWake", "window", "hpa-stabilization"}, key):
		return "But without maxConcurrency, fewer replicas look free."
	}
	return ""
}

func values(choices []*choice) []string {
	list := make([]string, len(choices))
	for i, c := range choices {
		list[i] = c.value
	}
	return list
}

// abridge joins the first few of a list, and counts the rest.
func abridge(list []string, separator string) string {
	const shown = 3
	if len(list) <= shown+1 {
		return strings.Join(list, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[:shown], separator), len(list)-shown)
}
