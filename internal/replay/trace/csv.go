package trace

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// A header is the line of a CSV file that names its columns.
type header struct {
	line      int
	end       int // The offset of the line after it.
	separator rune
	names     []string
	adapted   Columns
	columns   [roleCount]*column
	index     [roleCount]int
	found     int   // How many roles have a column.
	err       error // Why this line cannot be the header.
}

// findHeader skips titles and notes, and returns the first line that names the
// needed columns. If there is none, the error is about the line that came closest.
func findHeader(head string, columns Columns) (header, error) {
	var best header
	line, end := 0, 0
	for text := range strings.Lines(head) {
		line, end = line+1, end+len(text)
		for _, separator := range ",;\t|" {
			h := parseHeader(text, separator, columns)
			if h.line, h.end = line, end; h.err == nil {
				return h, nil
			}
			if best.err == nil || h.found > best.found || h.found == best.found && len(h.names) > len(best.names) {
				best = h
			}
		}
		if line == 100 {
			break
		}
	}
	return best, errorAt(best.line, "%w", best.err)
}

func parseHeader(text string, separator rune, columns Columns) header {
	h := header{separator: separator}
	r := newCSVReader(strings.NewReader(text), separator)
	r.LazyQuotes = true
	h.names, _ = r.Read() // A line that is not CSV has no names, which check reports.
	columns.adapt(h.names)
	h.adapted = columns
	for i, name := range h.names {
		c := columns.find(name)
		if c == nil {
			continue
		}
		switch other := h.columns[c.role]; {
		case other == nil:
			h.found++
		case c.name == other.name:
			h.err = errors.New("two columns are named " + c.name + "; rename one")
		case c.rank >= other.rank:
			continue
		}
		h.columns[c.role], h.index[c.role] = c, i
	}
	if h.err == nil {
		h.err = columns.check(h.columns, h.names)
	}
	if h.columns[timeRole] == nil { // A date column is then the whole time.
		h.columns[timeRole], h.index[timeRole], h.columns[dateRole] = h.columns[dateRole], h.index[dateRole], nil
	}
	return h
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.ReuseRecord = separator, -1, true
	c.TrimLeadingSpace = separator != '\t' // Or it would swallow empty fields.
	return c
}

func readCSV(text *bufio.Reader, head string, b *builder) error {
	h, err := findHeader(head, b.opts.Columns)
	if err != nil {
		return err
	}
	if _, err := text.Discard(h.end); err != nil {
		return err
	}
	b.syntax, b.header, b.opts.Columns = "CSV", h.names, h.adapted
	b.numbers.pointMayGroup = h.separator == ';'
	records := newCSVReader(text, h.separator)
	for {
		record, err := records.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return errorAt(h.line+bad.StartLine, "%w; put such a field in quotes, and double the quotes within it", bad.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !slices.ContainsFunc(record, filled) || isComment(record[0]) && h.index[timeRole] == 0 {
			continue
		}
		line, _ := records.FieldPos(0)
		r := row{line: h.line + line, columns: h.columns}
		if len(record) > len(h.names) && slices.ContainsFunc(record[len(h.names):], filled) {
			return errorAt(r.line, "%d fields, but the header has %d; put quotes around a value that holds %q", len(record), len(h.names), h.separator)
		}
		for role, c := range h.columns {
			if i := h.index[role]; c != nil && i < len(record) {
				r.values[role] = trim(record[i])
			}
		}
		// Logs that were joined repeat their header, and a sheet may end in a sum.
		if at := r.values[timeRole]; at == h.columns[timeRole].name || strings.EqualFold(at, "total") {
			continue
		}
		if err := b.add(&r); err != nil {
			return err
		}
	}
}

func filled(field string) bool { return trim(field) != "" }
