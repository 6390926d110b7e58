// Package manual lets tests read the docs, and hold their generated parts to the code.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// updateVariable has Generated write the pages, as "make docs" does.
const updateVariable = "ROUSE_UPDATE_DOCS"

func path(page string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", "docs", page)
}

// Read returns a page, given its path within docs.
func Read(t testing.TB, page string) string {
	t.Helper()
	text, err := os.ReadFile(path(page))
	require.NoError(t, err)
	return string(text)
}

// Section returns the text under a heading of the second level.
func Section(t testing.TB, page, heading string) string {
	t.Helper()
	_, text, ok := strings.Cut(Read(t, page), "\n## "+heading+"\n")
	require.True(t, ok, "%s has no section %q", page, heading)
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

var (
	firstCell = regexp.MustCompile(`(?m)^\|[^|]*`)
	code      = regexp.MustCompile("`([^`]+)`")
)

// Names returns what is set as code in the first column of some text's tables, sorted and without repeats.
func Names(text string) (names []string) {
	for _, cell := range firstCell.FindAllString(text, -1) {
		for _, match := range code.FindAllStringSubmatch(cell, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Generated checks that a page has some text between the marks of that name.
func Generated(t testing.TB, page, name, want string) {
	t.Helper()
	begin := "<!-- generated: " + name + " -->\n"
	const end = "<!-- end -->"
	before, rest, begins := strings.Cut(Read(t, page), begin)
	got, after, ends := strings.Cut(rest, end)
	require.True(t, begins && ends, "%s lacks the marks %s and %s", page, strings.TrimSpace(begin), end)

	want = "\n" + strings.TrimSpace(want) + "\n\n"
	if os.Getenv(updateVariable) == "" {
		assert.Equal(t, want, got, "%s is stale; run: make docs", page)
		return
	}
	require.NoError(t, os.WriteFile(path(page), []byte(before+begin+want+end+after), 0o600))
}

// A Table is rows of cells. The first is its header.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// String returns the table as Markdown.
func (t *Table) String() string {
	var text strings.Builder
	for i, row := range *t {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

// Code sets some text as code, unless it is empty.
func Code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Block sets some lines as code.
func Block(text string) string { return "```\n" + strings.TrimRight(text, "\n") + "\n```" }
