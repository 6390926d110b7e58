// Package check finds what would keep Rouse from serving a model, in files or
// in a cluster. Settings are read by the code that the servers read them with.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	// Note is for what was not checked.
	Note Severity = "note"
)

// A Place is a line of a file, or an object in a cluster.
type Place struct {
	Name string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Name
	}
	return fmt.Sprint(p.Name, ":", p.Line)
}

// A Finding is one problem, and how to fix it.
type Finding struct {
	Severity  Severity
	Place     Place
	Text, Fix string
}

// A Report is the outcome of a check.
type Report struct {
	Findings []Finding
	// Models counts the ScaledObjects and file entries that were checked.
	Models       int
	ModelFiles   int
	RemotesFiles int
	KeyFiles     int
}

func (r *Report) add(severity Severity, place Place, text, fix string) {
	if f := (Finding{severity, place, text, fix}); !slices.Contains(r.Findings, f) {
		r.Findings = append(r.Findings, f)
	}
}

// addMessage adds a message from the servers' own code. If that ends in a fix after
// a semicolon, it replaces the given fix.
func (r *Report) addMessage(severity Severity, place Place, message, fix string) {
	if i := strings.LastIndex(message, "; "); i >= 0 && strings.Count(message[i:], `"`)%2 == 0 {
		message, fix = message[:i], message[i+2:]
	}
	r.add(severity, place, message, fix)
}

// Count returns the number of findings of one severity.
func (r *Report) Count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

var styles = map[Severity]terminal.Style{Error: terminal.Red, Warning: terminal.Yellow, Note: terminal.Faint}

// Lines returns the findings in the form that compilers use, and a summary.
func (r *Report) Lines() []terminal.Line {
	var lines []terminal.Line
	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Place.Name, b.Place.Name), cmp.Compare(a.Place.Line, b.Place.Line))
	}) {
		lines = append(lines,
			terminal.Line{{Style: terminal.Bold, Text: f.Place.String() + ": "}, {Style: styles[f.Severity], Text: string(f.Severity) + ": "}, {Text: f.Text}},
			terminal.Text(terminal.Plain, "  fix: "+f.Fix))
	}
	errs, warnings := count(r.Count(Error), "error"), count(r.Count(Warning), "warning")
	summary := fmt.Sprintf("%s checked: %s, %s.", r.checked(), errs, warnings)
	return append(lines, terminal.Text(terminal.Plain, summary))
}

// Empty reports whether nothing of Rouse's was found to check.
func (r *Report) Empty() bool { return r.Models+r.ModelFiles+r.RemotesFiles+r.KeyFiles == 0 }

func (r *Report) checked() string {
	var parts []string
	if r.Models > 0 || r.RemotesFiles+r.KeyFiles == 0 {
		parts = append(parts, count(r.Models, "model"))
	}
	if r.RemotesFiles > 0 {
		parts = append(parts, count(r.RemotesFiles, "remotes file"))
	}
	if r.KeyFiles > 0 {
		parts = append(parts, count(r.KeyFiles, "key file"))
	}
	return strings.Join(parts, " and ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
