package demo

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/statusview"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// maxHistory is how many of a model's sizes are shown: those of one cycle.
const maxHistory = 7

// The minimum widths keep the columns still from one frame to the next.
var table = terminal.Table{Gap: 1, Columns: []terminal.Column{
	{MinWidth: 8}, {MinWidth: 8}, {MinWidth: 8},
	{MinWidth: 6, AlignRight: true}, {MinWidth: 6, AlignRight: true}, {MinWidth: 5, AlignRight: true}, {MinWidth: 5, AlignRight: true},
}}

// A tableView is the view for a terminal: a table that is redrawn in place.
// Between frames the cursor rests on a blank line above the table, so neither
// a resize that rewraps it nor a stray key makes the next frame miss its place.
type tableView struct {
	out     terminal.Output
	last    Frame
	history map[string][]string // Each model's ready replicas since it last slept.
}

func newTableView(out terminal.Output) *tableView {
	return &tableView{out: out, history: map[string][]string{}}
}

func (v *tableView) Open(intro string) { _, _ = io.WriteString(v.out, intro) }

func (v *tableView) Show(f Frame) {
	v.last = f
	for _, r := range f.Rows {
		v.history[r.Model] = appendHistory(v.history[r.Model], strconv.Itoa(r.Ready))
	}
	text, lines := v.render()
	_, _ = fmt.Fprintf(v.out, "%s\r\x1b[%dA", text, lines)
}

// Close leaves the last frame on the screen, and the cursor below it.
func (v *tableView) Close() {
	text, _ := v.render()
	_, _ = fmt.Fprintln(v.out, text)
}

func appendHistory(history []string, size string) []string {
	switch n := len(history); {
	case n > 0 && history[n-1] == size:
		return history
	case n > 0 && history[n-1] == "0":
		return []string{"0", size}
	default:
		return append(history[max(n+1-maxHistory, 0):], size)
	}
}

// render returns what draws the last frame, and how many lines it moves down.
func (v *tableView) render() (text string, lines int) {
	width, height := v.out.Size()
	layout := v.layout()
	layout = layout[:min(len(layout), max(height-1, 1))]
	return "\r\x1b[K\n" + v.out.Overwrite(layout, width) + "\x1b[J", len(layout)
}

func (v *tableView) layout() []terminal.Line {
	f := v.last
	lines := []terminal.Line{terminal.Text(terminal.Bold, f.Caption)}
	if len(f.Rows) == 0 {
		return lines
	}
	rows := []terminal.Line{terminal.Text(terminal.Bold, "MODEL", "STATE", "REPLICAS", "WANTED", "REQ/S", "HELD", "BUSY", " SO FAR")}
	for _, r := range f.Rows {
		rows = append(rows, terminal.Text(statusview.StateStyles[r.State],
			r.Model, string(r.State), strings.Repeat("●", r.Ready)+strings.Repeat("○", r.Loading)+strings.Repeat("◐", r.Parked), strconv.Itoa(r.Wanted),
			fmt.Sprintf("%.1f", r.Rate), strconv.Itoa(r.Held), strconv.Itoa(r.InFlight), " "+strings.Join(v.history[r.Model], " → ")))
	}
	rows = table.Align(rows)
	lines = append(lines, nil, rows[0])
	for i, r := range f.Rows {
		lines = append(lines, rows[i+1], terminal.Text(terminal.Faint, "  └ "+r.Reason))
	}
	lines = append(lines, nil, terminal.Text(terminal.Plain, "● ready  ○ loading  ◐ parked   "+f.Requests.String()))
	if err := f.Requests.LastFailure; err != nil {
		lines = append(lines, terminal.Text(terminal.Red, strings.Join(strings.Fields(err.Error()), " ")))
	}
	return lines
}
