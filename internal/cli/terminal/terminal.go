// Package terminal prints lines, tables and progress bars. It escapes all text,
// since names from a cluster or a log may hold control sequences.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Escape spells out each character that a terminal might act on, as Go would.
func Escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// A Style is the parameter of an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Span is text in one style. It is escaped when it is written.
type Span struct {
	Style Style
	Text  string
}

// A Line is spans with nothing between them.
type Line []Span

// Text returns a line with a span for each text.
func Text(style Style, texts ...string) Line {
	line := make(Line, len(texts))
	for i, text := range texts {
		line[i] = Span{style, text}
	}
	return line
}

// cells returns the width of text on a terminal.
func cells(text string) int {
	n := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// An Output is a terminal, a pipe or a file.
type Output struct {
	io.Writer
	Color bool
	// Size is nil unless the output is a terminal.
	Size func() (width, height int)
}

// New detects whether w is a terminal, and respects NO_COLOR.
func New(w io.Writer) Output {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return Output{Writer: w}
	}
	return Output{w, os.Getenv("NO_COLOR") == "", func() (int, int) {
		if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}}
}

// Print writes whole lines.
func (o Output) Print(lines ...Line) error {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(o.render(line, 0) + "\n")
	}
	_, err := io.WriteString(o, b.String())
	return err
}

// render returns a line escaped and coloured. If room is above zero, the line
// is clipped to that many cells.
func (o Output) render(line Line, room int) string {
	var b strings.Builder
	clipped := room > 0
	for _, span := range line {
		text := Escape(span.Text)
		if clipped {
			text = clip(text, room)
			room -= cells(text)
		}
		if o.Color && span.Style != Plain && text != "" {
			text = "\x1b[" + string(span.Style) + "m" + text + "\x1b[0m"
		}
		b.WriteString(text)
	}
	return b.String()
}

func clip(text string, room int) string {
	if cells(text) <= room {
		return text
	} else if room <= 0 {
		return ""
	}
	for i, r := range text {
		if room -= cells(string(r)); room < 1 {
			return text[:i] + "…"
		}
	}
	return text
}
