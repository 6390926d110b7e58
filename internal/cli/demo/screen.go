package demo

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// A style is the parameter of an ANSI graphic rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

var stateStyles = map[status.State]style{status.Asleep: faint, status.Waking: yellow, status.Queued: yellow, status.Draining: yellow, status.Ready: green, status.Unavailable: red}

const (
	columns = "%-8s %-8s %-8s %6v %6v %5v %5v  %s"
	// maxTrail is how many of a model's sizes are shown: those of one cycle.
	maxTrail = 7
)

type line struct {
	style style
	text  string
}

// A screen is the view for a terminal: a table that is redrawn in place.
// Between frames the cursor rests on a blank line above the table, so neither
// a resize that rewraps it nor a stray key makes the next frame miss its place.
type screen struct {
	out   io.Writer
	color bool
	size  func() (width, height int)

	last   Frame
	trails map[string][]string // Each model's ready replicas since it last slept.
}

func newScreen(out io.Writer, color bool, size func() (width, height int)) *screen {
	return &screen{out: out, color: color, size: size, trails: map[string][]string{}}
}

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
	width, height := s.size()
	layout := s.layout()
	layout = layout[:min(len(layout), max(height-1, 1))]

	var b strings.Builder
	b.WriteString("\r\x1b[K")
	for _, l := range layout {
		// In the last column, erasing the rest of the line would take a character.
		text := clip(l.text, width-1)
		if s.color && l.style != plain {
			text = "\x1b[" + string(l.style) + "m" + text + "\x1b[0m"
		}
		b.WriteString("\n" + text + "\x1b[K")
	}
	b.WriteString("\x1b[J")
	return b.String(), len(layout)
}

func (s *screen) layout() []line {
	f := s.last
	lines := []line{{bold, f.Caption}}
	if len(f.Rows) == 0 {
		return lines
	}
	lines = append(lines, line{}, line{bold, fmt.Sprintf(columns, "MODEL", "STATE", "REPLICAS", "WANTED", "REQ/S", "HELD", "BUSY", "SO FAR")})
	for _, r := range f.Rows {
		replicas := strings.Repeat("●", r.Ready) + strings.Repeat("○", r.Loading)
		rate, trail := fmt.Sprintf("%.1f", r.Rate), strings.Join(s.trails[r.Model], " → ")
		lines = append(lines,
			line{stateStyles[r.State], fmt.Sprintf(columns, r.Model, r.State, replicas, r.Wanted, rate, r.Held, r.InFlight, trail)},
			line{faint, "  └ " + r.Reason})
	}
	lines = append(lines, line{}, line{plain, "● ready  ○ loading   " + f.Requests.String()})
	if err := f.Requests.LastFailure; err != nil {
		lines = append(lines, line{red, strings.Join(strings.Fields(err.Error()), " ")})
	}
	return lines
}

// clip takes each rune for one cell, which holds for all that the demo prints.
func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
