package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// Summary describes the trace in one sentence.
func (r *Report) Summary() string {
	first := r.choices[0]
	text := fmt.Sprintf("%s to %s over %s", count(first.Total.Requests, "request"), count(len(first.Models), "model"), brief(first.Duration.Round(time.Second)))
	if !r.trace.Start.IsZero() {
		text += r.trace.Start.Format(" from 2006-01-02 15:04 MST")
	}
	if r.question.Sweep.Key != loadTime {
		text += ", with a load time of " + brief(r.question.Setup.LoadTime)
	}
	if r.scheduled && r.trace.Start.IsZero() {
		text += "; the cron triggers are left out, since the trace has no dates"
	}
	return text + "."
}

// A Fact is one line of what a report rests on.
type Fact struct{ Label, Text string }

// Basis says how the trace was read, and under which settings it was replayed.
func (r *Report) Basis() []Fact {
	reading := &r.trace.Reading
	duration := r.columns("duration", "end")
	if each := reading.TokenTime; each != (trace.TokenTime{}) {
		duration = append(duration, fmt.Sprintf("%s, at %gms an input token and %gms an output token",
			strings.Join(r.columns("input", "output"), " and "), milliseconds(each.Input), milliseconds(each.Output)))
	}
	if r.question.Setup.Engine != nil {
		duration = []string{strings.Join(r.columns("input", "output"), " and ") + ", as the engine takes them"}
	} else if reading.Untimed > 0 {
		duration = append(duration, "the model's mean, for "+count(reading.Untimed, "request"))
	}
	if len(duration) == 0 {
		duration = []string{"no column, so each request takes as long as --duration says"}
	}
	models := "no column, so all requests go to one model"
	if columns := r.columns("model", "namespace"); len(columns) > 0 {
		models = strings.Join(columns, " and ") + ": " + listNames(r.trace.Models)
	}
	settings := r.models.String()
	if config := r.question.Setup.Config.Name; config != "" {
		settings = config + ": " + settings
	}
	format := reading.Format
	if reading.Lookups > 0 {
		format += ", less " + count(reading.Lookups, "line") + " for health checks and listings"
	}
	facts := []Fact{
		{"Format", format},
		{"Time", strings.Join(r.columns("time"), "; else ")},
		{"Duration", strings.Join(duration, "; else ")},
		{"Models", models},
	}
	if r.trace.Prompts != nil {
		facts = append(facts, Fact{"Prompts", fmt.Sprintf("%s, as blocks of %s", strings.Join(r.columns("blocks"), "; else "), count(r.trace.BlockTokens, "token"))})
	}
	if learned := r.learned(); learned != "" {
		facts = append(facts, Fact{"Learned", learned})
	}
	return append(facts, Fact{"Settings", settings}, Fact{"Timers", r.timers.String()}, Fact{"Cluster", r.cluster.String()})
}

// learned says what a replica of each model was found to take. A sweep has one for each choice, in its JSON.
func (r *Report) learned() string {
	if r.swept() {
		return ""
	}
	var texts []string
	for _, m := range r.choices[0].Models {
		if c := m.Capacity; c.Known() {
			name := displayName(m.Model.Name)
			texts = append(texts, fmt.Sprintf("%s takes %.3g req/s, %.0f at once", name, c.RPS, c.AtOnce))
		}
	}
	return abridge(texts, "; ")
}

// unmetTargets warns of those that no size could meet.
func (r *Report) unmetTargets() (warnings []string) {
	var ttft, tpot time.Duration
	for _, c := range r.choices {
		for _, m := range c.Models {
			if m.Capacity.UnmetTTFT {
				ttft = m.Capacity.TTFT.Round(time.Millisecond)
			}
			if m.Capacity.UnmetTPOT {
				tpot = m.Capacity.TPOT.Round(time.Millisecond / 10)
			}
		}
	}
	const text = "A pod with little to do takes %v, so a %s near or below that cannot be met. " +
		"The default took its place."
	if ttft > 0 {
		warnings = append(warnings, fmt.Sprintf(text, ttft, "targetTTFT"))
	}
	if tpot > 0 {
		warnings = append(warnings, fmt.Sprintf(text, tpot, "targetTPOT"))
	}
	return warnings
}

var unitSources = map[trace.UnitSource]string{
	trace.FromFlag: "as --column says", trace.FromName: "as its name says", trace.FromFormat: "as in this format", trace.Assumed: "assumed",
}

// columns describes those of the trace that have these roles.
func (r *Report) columns(roles ...string) []string {
	var texts []string
	for _, c := range r.trace.Reading.Columns {
		if !slices.Contains(roles, c.Role) {
			continue
		}
		text := fmt.Sprintf("%.80q", c.Name)
		if c.Role == "end" {
			text = "until " + text
		}
		if c.Unit != 0 {
			text += fmt.Sprintf(" in %s (%s)", c.Unit, unitSources[c.Source])
		} else if c.Role == "time" {
			text += " as dates"
		}
		if c.AtEnd {
			text += ", less the duration, since it is logged when a request ends"
		}
		texts = append(texts, text)
	}
	return texts
}

// Doubts are the warnings that say that the trace may have been misread.
func (r *Report) Doubts() []string { return r.trace.Reading.Doubts }

// Warnings are the reasons not to trust the figures.
func (r *Report) Warnings() []string {
	warnings := append([]string{}, r.Doubts()...)
	if r.trace.Prompts == nil && slices.ContainsFunc(r.models, func(s setting) bool { return s.key == "affinity" }) {
		warnings = append(warnings, "The trace has no hash_ids, so the figures leave out what affinity saves.")
	}
	warnings = append(warnings, r.parkWarnings...)
	warnings = append(warnings, r.unmetTargets()...)
	if len(r.unlimited) == 0 {
		return warnings
	}
	pods := "Each pod"
	if len(r.unlimited) < len(r.choices[0].Models) {
		pods += " of " + listNames(r.unlimited)
	}
	return append(warnings, pods+" takes unlimited load, so requests never wait for a busy one. "+
		"Have it slow under load with --engine, or give its limit with --set maxConcurrency=N.")
}

func listNames(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = displayName(cmp.Or(name, unnamed))
	}
	return abridge(shown, ", ")
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
