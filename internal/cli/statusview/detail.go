package statusview

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// details returns all that is known of each model. One name can mean several
// objects: variants, or models in different namespaces.
func details(s *status.Status) []terminal.Line {
	all := [][]terminal.Line{processWarnings(s)}
	for i := range s.Models {
		all = append(all, detail(&s.Models[i]))
	}
	return paragraphs(append(all, pools(s.Pools))...)
}

func detail(m *status.Model) []terminal.Line {
	var rows []terminal.Line
	add := func(label string, style terminal.Style, text string) {
		if text != "" {
			rows = append(rows, terminal.Line{{Style: terminal.Bold, Text: label + ":"}, {Style: style, Text: text}})
		}
	}
	add("Model", terminal.Plain, m.Model)
	add("Object", terminal.Plain, m.Namespace+"/"+m.Name)
	add("Aliases", terminal.Plain, strings.Join(m.Aliases, ", "))
	add("State", stateStyle(m), string(m.State))
	if a := m.Attention; a != nil {
		add("Attention", stateStyle(m), a.Message)
		add("What to do", terminal.Plain, a.Advice)
	}
	add("Error", terminal.Red, m.Error)
	if w := m.Wait; w != nil {
		add("Waiting", terminal.Yellow, fmt.Sprintf("%s (%s)", w.Message, w.Cause))
		add("Detail", terminal.Plain, w.Detail)
		if w.Seconds > 0 {
			add("So far", terminal.Plain, duration(w.Seconds))
		}
	}
	add("Replicas", terminal.Plain, fmt.Sprintf("%d ready of %d, %s desired", m.ReadyReplicas, m.Replicas, desired(m)))
	add("Reason", terminal.Plain, m.Reason)
	if !m.KeptUntil.IsZero() {
		add("Kept up", terminal.Plain, "until "+m.KeptUntil.Local().Format(time.DateTime+" MST"))
	}
	add("Draining", terminal.Plain, strings.Join(m.DrainingPods, ", "))
	add("Bounds", terminal.Plain, fmt.Sprintf("%d to %d while awake", m.MinReplicasOnWake, m.MaxReplicas))
	add("Requests", terminal.Plain, fmt.Sprintf("%s a second, %d in flight, %d held", rate(m), m.InFlight, m.Held))
	if o := m.Outcomes; o.Ended > 0 {
		add("Last minute", terminal.Plain, fmt.Sprintf("%d ended, %d failed", o.Ended, o.Failed))
	}
	if m.TrafficShare != nil {
		add("Share", terminal.Plain, fmt.Sprintf("%.3g%% of the model's requests", 100**m.TrafficShare))
	}
	add("On its pods", terminal.Plain, served(m.Served))
	if m.UsualLoadSeconds > 0 {
		add("Load time", terminal.Plain, duration(m.UsualLoadSeconds))
	}
	if m.UsualUnparkSeconds > 0 {
		add("Unpark time", terminal.Plain, duration(max(m.UsualUnparkSeconds, 0.1)))
	}
	add("Latency", terminal.Plain, latency(m.Latency))
	add("Capacity", terminal.Plain, capacity(m.Capacity))
	add("Pool", terminal.Plain, m.Pool)
	for _, p := range conditions(m.Health) {
		if label := strings.ToUpper(p.name[:1]) + p.name[1:]; p.OK {
			add(label, terminal.Green, "ok")
		} else {
			add(label, terminal.Red, p.Detail)
		}
	}
	for _, text := range m.Warnings {
		add("Warning", terminal.Yellow, text)
	}
	if f := cmp.Or(m.LastFailure, m.Failure); f != nil {
		if m.Failures > 1 {
			add("Failures", terminal.Plain, strconv.Itoa(m.Failures))
		}
		add("Last failure", terminal.Red, f.Message+", at "+f.At.Local().Format(time.DateTime+" MST"))
		add("Cause", terminal.Red, f.Cause)
		return append(terminal.Columns(rows), lastLines(f, len(f.Output))...)
	}
	return terminal.Columns(rows)
}

func served(s status.Served) string {
	if s.Ended == 0 {
		return ""
	}
	text := fmt.Sprintf("%d ended, %d failed", s.Ended, s.Failed)
	if s.Duration > 0 {
		text += fmt.Sprintf("; nine in ten took at most %.3g s", s.Duration)
	}
	if s.FirstToken > 0 {
		text += fmt.Sprintf("; nine streams in ten began within %.3g s", s.FirstToken)
	}
	return text
}

func latency(l status.Latency) string {
	if l.Streams == 0 {
		return ""
	}
	text := fmt.Sprintf("nine streams in ten began within %.3g s", l.FirstToken)
	if l.PerToken > 0 {
		text += fmt.Sprintf(", and took at most %.3g ms a token", 1000*l.PerToken)
	}
	return text
}

func capacity(c *status.Capacity) string {
	switch {
	case c == nil:
		return ""
	case c.RPS == 0:
		return "no pod has shown a limit"
	}
	text := fmt.Sprintf("%g req/s a replica, with %.0f at once", c.RPS, c.AtOnce)
	switch {
	case !c.InUse:
		return text + "; measured, but not in use"
	case c.Limit > 0:
		return fmt.Sprintf("%s; each is sent at most %d", text, c.Limit)
	}
	return text
}

// lastLines quotes the end of a failed command's output.
func lastLines(f *status.Failure, most int) (lines []terminal.Line) {
	for _, text := range f.Output[max(len(f.Output)-most, 0):] {
		lines = append(lines, terminal.Text(terminal.Plain, "  | "+text))
	}
	return lines
}
