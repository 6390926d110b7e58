package demo

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/statusview"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// maxTrail is how many of a model's sizes are shown: those of one cycle.
const maxTrail = 7

// The minimum widths keep the columns still from one frame to the next.
var table = terminal.Table{Gap: 1, Columns: []terminal.Column{
	{MinWidth: 8}, {MinWidth: 8}, {MinWidth: 8},
	{MinWidth: 6, AlignRight: true}, {MinWidth: 6, AlignRight: true}, {MinWidth: 5, AlignRight: true}, {MinWidth: 5, AlignRight: true},
}}

// A screen is the view for a terminal: a table that is redrawn in place.
// Between frames the cursor rests on a blank line above the table, so neither
// a resize that rewraps it nor a stray key makes the next frame miss its place.
type screen struct {
	out    terminal.Output
	last   Frame
	trails map[string][]string // Each model's ready replicas since it last slept.
}

func newScreen(out terminal.Output) *screen { return &screen{out: out, trails: map[string][]string{}} }

func (s *screen) Open(intro string) { _, _ = io.WriteString(s.out, intro) }

func (s *screen) Show(f Frame) {
	s.last = f
	for _, r := range f.Rows {
		s.trails[r.Model] = extend(s.trails[r.Model], strconv.Itoa(r.Ready))
	}
	text, lines := s.render()
	_, _ = fmt.Fprintf(s.out, "%s\r\x1b[%dA", text, lines)
}

// Close leaves the last frame on the screen, and the cursor below it.
func (s *screen) Close() {
	text, _ := s.render()
	_, _ = fmt.Fprintln(s.out, text)
}

func extend(trail []string, size string) []string {
	switch n := len(trail); {
	case n > 0 && trail[n-1] == size:
		return trail
	case n > 0 && trail[n-1] == "0":
		return []string{"0", size}
	default:
		return append(trail[max(n+1-maxTrail, 0):], size)
	}
}

// render returns what draws the last frame, and how many lines it moves down.
func (s *screen) render() (text string, lines int) {
	width, height := s.out.Size()
	layout := s.layout()
	layout = layout[:min(len(layout), max(height-1, 1))]

	var b strings.Builder
	b.WriteString("\r\x1b[K")
	for _, l := range layout {
		// In the last column, erasing the rest of the line would take a character.
		b.WriteString("\n" + s.out.Render(l, max(width-1, 1)) + "\x1b[K")
	}
	b.WriteString("\x1b[J")
	return b.String(), len(layout)
}

func (s *screen) layout() []terminal.Line {
	f := s.last
	lines := []terminal.Line{terminal.Text(terminal.Bold, f.Caption)}
	if len(f.Rows) == 0 {
		return lines
	}
	rows := []terminal.Line{terminal.Row(terminal.Bold, "MODEL", "STATE", "REPLICAS", "WANTED", "REQ/S", "HELD", "BUSY", " SO FAR")}
	for _, r := range f.Rows {
		rows = append(rows, terminal.Row(statusview.StateStyles[r.State],
			r.Model, string(r.State), strings.Repeat("●", r.Ready)+strings.Repeat("○", r.Loading), strconv.Itoa(r.Wanted),
			fmt.Sprintf("%.1f", r.Rate), strconv.Itoa(r.Held), strconv.Itoa(r.InFlight), " "+strings.Join(s.trails[r.Model], " → ")))
	}
	rows = table.Align(rows)
	lines = append(lines, nil, rows[0])
	for i, r := range f.Rows {
		lines = append(lines, rows[i+1], terminal.Text(terminal.Faint, "  └ "+r.Reason))
	}
	lines = append(lines, nil, terminal.Text(terminal.Plain, "● ready  ○ loading   "+f.Requests.String()))
	if err := f.Requests.LastFailure; err != nil {
		lines = append(lines, terminal.Text(terminal.Red, strings.Join(strings.Fields(err.Error()), " ")))
	}
	return lines
}
