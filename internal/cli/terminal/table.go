package terminal

import (
	"slices"
	"strings"
)

// A Table aligns rows in which each span is a cell.
type Table struct {
	// Gap is the number of spaces between columns.
	Gap int
	// Columns describes the first columns. Any others are aligned to the left.
	Columns []Column
}

// A Column is as wide as its widest cell, and at least MinWidth.
type Column struct {
	MinWidth   int
	AlignRight bool
}

// Columns aligns rows to the left, with two spaces between columns.
func Columns(rows []Line) []Line { return Table{Gap: 2}.Align(rows) }

// Align returns the rows with their cells padded. No line ends in padding.
func (t Table) Align(rows []Line) []Line {
	columns := slices.Clone(t.Columns)
	for _, row := range rows {
		for i, cell := range row {
			if i == len(columns) {
				columns = append(columns, Column{})
			}
			columns[i].MinWidth = max(columns[i].MinWidth, cells(Escape(cell.Text)))
		}
	}
	lines := make([]Line, len(rows))
	for n, row := range rows {
		for len(row) > 0 && row[len(row)-1].Text == "" {
			row = row[:len(row)-1]
		}
		for i, cell := range row {
			padding := strings.Repeat(" ", columns[i].MinWidth-cells(Escape(cell.Text)))
			if columns[i].AlignRight {
				cell.Text, padding = padding+cell.Text, ""
			}
			if i < len(row)-1 {
				cell.Text += padding + strings.Repeat(" ", t.Gap)
			}
			lines[n] = append(lines[n], cell)
		}
	}
	return lines
}
