package statusview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

const interval = time.Second

// A View is one way to show a status.
type View struct {
	// Fetch returns the models to show.
	Fetch    func(context.Context) (*status.Status, error)
	Out, Err terminal.Output
	JSON     bool
	Detailed bool
}

// Show prints the status once.
func (v *View) Show(ctx context.Context) error {
	s, err := v.Fetch(ctx)
	switch {
	case err != nil:
		return err
	case v.JSON:
		return writeJSON(v.Out, s, "  ")
	}
	return v.Out.Print(v.lines(s)...)
}

func (v *View) lines(s *status.Status) []terminal.Line {
	if v.Detailed {
		return details(s)
	}
	return paragraphs(table(s), needAttention(s.Models)) // The end of a long table is what stays in sight.
}

// screenful is lines for a screen that is redrawn, where it is the end that is cut off.
func (v *View) screenful(s *status.Status) []terminal.Line {
	if v.Detailed {
		return details(s)
	}
	return paragraphs(needAttention(s.Models), table(s))
}

// Watch shows the status until ctx ends. It redraws a terminal, and prints a new
// copy to any other output at each change. Only the first fetch may fail it, so that
// a watch survives a restart of Rouse.
func (v *View) Watch(ctx context.Context) (err error) {
	s, err := v.Fetch(ctx)
	if err != nil {
		return err
	}
	show := v.changePrinter()
	if v.Out.Size != nil && !v.JSON {
		screen := &terminal.Screen{Output: v.Out}
		defer func() { err = errors.Join(err, screen.Close()) }()
		show = func(s *status.Status, at time.Time, failure error) error {
			return screen.Draw(paragraphs(staleWarning(at, failure), v.screenful(s)))
		}
	}
	ticks := time.Tick(interval)
	var failure error
	for at := time.Now(); ctx.Err() == nil; {
		if err := show(s, at, failure); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticks:
			var next *status.Status
			if next, failure = v.Fetch(ctx); failure == nil {
				s, at = next, time.Now()
			}
		}
	}
	return nil
}

// changePrinter returns a function that prints a status or an error only if it
// differs from the last.
func (v *View) changePrinter() func(*status.Status, time.Time, error) error {
	var last any
	return func(s *status.Status, at time.Time, failure error) error {
		var news any
		var write func() error
		switch {
		case failure != nil:
			news, write = failure.Error(), func() error { return v.Err.Print(staleWarning(at, failure)...) }
		case v.JSON:
			news, write = s, func() error { return writeJSON(v.Out, s, "") }
		default:
			lines := v.lines(s)
			news, write = lines, func() error {
				return v.Out.Print(append(append([]terminal.Line{terminal.Text(terminal.Plain, at.Format(time.RFC3339))}, lines...), nil)...)
			}
		}
		if reflect.DeepEqual(news, last) {
			return nil
		}
		last = news
		return write()
	}
}

func staleWarning(since time.Time, failure error) []terminal.Line {
	if failure == nil {
		return nil
	}
	var lines []terminal.Line
	for text := range strings.SplitSeq(fmt.Sprintf("No news since %s: %v", since.Format(time.TimeOnly), failure), "\n") {
		lines = append(lines, terminal.Text(terminal.Red, text))
	}
	return lines
}

// writeJSON also escapes the control characters that JSON allows, since a terminal
// would act on them.
func writeJSON(w io.Writer, s *status.Status, indent string) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(s); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}
