package terminal

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Screen redraws a terminal in place. Its Output must have a Size.
type Screen struct {
	Output
	last []Line
}

// Draw replaces what is shown with as much of lines as fits.
func (s *Screen) Draw(lines []Line) error {
	var b strings.Builder
	if s.last == nil {
		b.WriteString("\x1b[?1049h") // The alternate screen, so that redrawing does not fill the scrollback.
	}
	s.last = lines
	width, height := s.Size()
	if fit := max(height-2, 1); len(lines) > fit+1 {
		lines = append(slices.Clip(lines[:fit]), Text(Faint, fmt.Sprintf("and %d more lines", len(lines)-fit)))
	}
	b.WriteString("\x1b[H" + s.Overwrite(lines, width) + "\n\x1b[J")
	_, err := io.WriteString(s, b.String())
	return err
}

// Close leaves the alternate screen, and prints the last lines unclipped.
func (s *Screen) Close() error {
	if s.last == nil {
		return nil
	}
	if _, err := io.WriteString(s, "\x1b[?1049l"); err != nil {
		return err
	}
	return s.Print(s.last...)
}

// Overwrite returns the text that draws lines over what a terminal shows, from
// the cursor down. Each is clipped to the width, and the last has no newline.
func (o Output) Overwrite(lines []Line, width int) string {
	texts := make([]string, len(lines))
	for i, line := range lines {
		// In the last column, erasing the rest of the line would take a character.
		texts[i] = o.render(line, max(width-1, 1)) + "\x1b[K"
	}
	return strings.Join(texts, "\n")
}
