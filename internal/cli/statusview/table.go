package statusview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// unknown stands for a number that the process that was asked does not have.
const unknown = "?"

// StateStyles has the colour of each state.
var StateStyles = map[status.State]terminal.Style{
	status.Asleep: terminal.Faint, status.Parked: terminal.Faint, status.Ready: terminal.Green, status.Unavailable: terminal.Red,
	status.Waking: terminal.Yellow, status.Queued: terminal.Yellow, status.Draining: terminal.Yellow,
}

type column struct {
	title string
	cell  func(*status.Model) terminal.Span
	// needed is nil for a column that is always shown.
	needed func(status.Model) bool
}

func plain(text func(*status.Model) string) func(*status.Model) terminal.Span {
	return func(m *status.Model) terminal.Span { return terminal.Span{Text: text(m)} }
}

var columns = []column{
	{"NAMESPACE", plain(func(m *status.Model) string { return m.Namespace }), nil},
	{"MODEL", plain(func(m *status.Model) string { return m.Model }), nil},
	{"OBJECT", plain(func(m *status.Model) string { return m.Name }), func(m status.Model) bool { return m.Name != m.Model }},
	{"STATE", state, nil},
	{"READY", plain(func(m *status.Model) string { return fmt.Sprint(m.ReadyReplicas, "/", desired(m)) }), nil},
	{"BOUNDS", plain(func(m *status.Model) string { return fmt.Sprint(m.MinReplicasOnWake, "-", m.MaxReplicas) }), nil},
	{"REQ/S", plain(rate), nil},
	{"IN-FLIGHT", plain(func(m *status.Model) string { return strconv.Itoa(m.InFlight) }), nil},
	{"HELD", plain(func(m *status.Model) string { return strconv.Itoa(m.Held) }), nil},
	{"POOL", plain(func(m *status.Model) string { return cmp.Or(m.Pool, "-") }), func(m status.Model) bool { return m.Pool != "" }},
	{"HEALTH", health, func(m status.Model) bool { return m.Health != nil }},
	{"WHY", why, nil},
}

// table returns a line for each model, then the pools, then the warnings.
func table(s *status.Status) []terminal.Line {
	rows := make([]terminal.Line, len(s.Models)+1)
	for _, c := range columns {
		if c.needed != nil && !slices.ContainsFunc(s.Models, c.needed) {
			continue
		}
		rows[0] = append(rows[0], terminal.Span{Style: terminal.Bold, Text: c.title})
		for i := range s.Models {
			rows[i+1] = append(rows[i+1], c.cell(&s.Models[i]))
		}
	}
	models := terminal.Columns(rows)
	if len(s.Models) == 0 {
		models = []terminal.Line{terminal.Text(terminal.Plain, `No models. "rouse init DEPLOYMENT" makes one, and "rouse check" finds those that Rouse cannot see.`)}
	}
	var notes []terminal.Line
	for _, m := range s.Models {
		for _, p := range conditions(m.Health) {
			if !p.OK {
				notes = append(notes, warning(fmt.Sprintf("%s/%s: %s: %s", m.Namespace, m.Name, p.name, p.Detail)))
			}
		}
		for _, text := range m.Warnings {
			notes = append(notes, warning(fmt.Sprintf("%s/%s: %s", m.Namespace, m.Name, text)))
		}
	}
	return paragraphs(processWarnings(s), models, pools(s.Pools), notes)
}

func pools(all []status.Pool) []terminal.Line {
	if len(all) == 0 {
		return nil
	}
	rows := []terminal.Line{terminal.Text(terminal.Bold, "POOL", "GPUS", "HOLDERS", "WAITING")}
	anyParked := slices.ContainsFunc(all, func(p status.Pool) bool { return len(p.Parked) > 0 })
	if anyParked {
		rows[0] = append(rows[0], terminal.Span{Style: terminal.Bold, Text: "PARKED"})
	}
	for _, p := range all {
		var holders []string
		for _, h := range p.Holders {
			share := fmt.Sprint(h.GPUs)
			if h.Draining {
				share += ", draining"
			}
			holders = append(holders, fmt.Sprintf("%s (%s)", h.Object, share))
		}
		for _, h := range p.Stopping {
			holders = append(holders, fmt.Sprintf("%s (%v, stopping)", h.Object, h.GPUs))
		}
		cells := []string{p.Name, fmt.Sprint(p.GrantedGPUs, "/", p.GPUs), abbreviate(holders), abbreviate(p.Waiting)}
		if anyParked {
			cells = append(cells, parked(p))
		}
		rows = append(rows, terminal.Text(terminal.Plain, cells...))
	}
	return terminal.Columns(rows)
}

// parked names a pool's parked models, each with any GPUs that it still takes.
func parked(p status.Pool) string {
	if len(p.Parked) == 0 {
		return "-"
	}
	names := make([]string, len(p.Parked))
	for i, h := range p.Parked {
		if names[i] = h.Object; h.GPUs > 0 {
			names[i] += fmt.Sprintf(" (%v)", h.GPUs)
		}
	}
	return fmt.Sprintf("%d/%d: %s", len(p.Parked), p.MaxParked, abbreviate(names))
}

// abbreviate joins the first few names, so that a large pool fits on one line.
func abbreviate(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return cmp.Or(strings.Join(names, ", "), "-")
}

func processWarnings(s *status.Status) []terminal.Line {
	var lines []terminal.Line
	if s.NotReady != "" {
		lines = append(lines, warning("this process is not ready, so what it says may be incomplete: "+s.NotReady))
	}
	if s.Partial {
		lines = append(lines, warning("these are one activator's counts; only a scaler has the totals, the desired replicas and the reasons"))
	}
	for _, text := range s.Warnings {
		lines = append(lines, warning(text))
	}
	return lines
}

func warning(text string) terminal.Line {
	return terminal.Line{{Style: terminal.Yellow, Text: "warning: "}, {Text: text}}
}

// paragraphs joins groups of lines, with a blank line between those that are not empty.
func paragraphs(all ...[]terminal.Line) []terminal.Line {
	var lines []terminal.Line
	for _, p := range all {
		if len(lines) > 0 && len(p) > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, p...)
	}
	return lines
}

func state(m *status.Model) terminal.Span {
	return terminal.Span{Style: stateStyle(m), Text: string(m.State)}
}

func desired(m *status.Model) string {
	if m.DesiredReplicas == nil {
		return unknown
	}
	return strconv.Itoa(*m.DesiredReplicas)
}

func rate(m *status.Model) string {
	if m.RequestRate == nil {
		return unknown
	}
	return fmt.Sprintf("%.2f", *m.RequestRate)
}

func why(m *status.Model) terminal.Span {
	switch {
	case m.Error != "":
		return terminal.Span{Style: terminal.Red, Text: m.Error}
	case m.Wait != nil && m.Wait.Seconds >= 1:
		return terminal.Span{Style: terminal.Yellow, Text: fmt.Sprintf("%s (%s so far)", m.Wait.Message, duration(math.Floor(m.Wait.Seconds)))}
	case m.Wait != nil:
		return terminal.Span{Style: terminal.Yellow, Text: m.Wait.Message}
	}
	return terminal.Span{Text: m.Reason}
}

type condition struct {
	name string
	status.Condition
}

func conditions(h *status.Health) []condition {
	if h == nil {
		return nil
	}
	return []condition{{"workload", h.Workload}, {"service", h.Service}, {"autoscaler", h.Autoscaler}}
}

func health(m *status.Model) terminal.Span {
	var ailing []string
	for _, p := range conditions(m.Health) {
		if !p.OK {
			ailing = append(ailing, p.name)
		}
	}
	switch {
	case m.Health == nil:
		return terminal.Span{Text: "-"}
	case ailing == nil:
		return terminal.Span{Text: "ok"}
	}
	return terminal.Span{Style: terminal.Red, Text: "bad:" + strings.Join(ailing, ",")}
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
