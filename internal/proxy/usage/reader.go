// Package usage reads the token counts and the errors that a model server puts in its
// answer, while the answer passes. A Reader keeps none of the text, and allocates nothing.
package usage

import "bytes"

// A Format is how the JSON values of an answer are framed.
type Format uint8

// The formats.
const (
	Unreadable Format = iota // Such as a compressed answer.
	JSON                     // One object, or Gemini's array of them.
	Lines                    // One object on each line.
	Events                   // Server-sent events.
)

// A Reader reads one answer. The zero value ignores all that it is given.
//
// A record is an event or a line. Most have no count and no error, and are passed
// over by a search for their keys. Only the others are parsed.
type Reader struct {
	scanner
	format   Format
	choices  int
	inRecord bool
	hasData  bool // The record is no mere comment.
	// field is how much of dataField the line of an event has matched, or otherField.
	field uint8
}

const (
	dataField  = "data:"
	otherField = uint8(len(dataField)) + 1
)

// NewReader returns a reader for an answer in the given format, to a request that
// asked for so many choices of each prompt.
func NewReader(format Format, choices int) Reader { return Reader{format: format, choices: choices} }

// Feed takes the next piece of the answer, which may end anywhere.
func (r *Reader) Feed(p []byte) {
	switch r.format {
	case Unreadable:
	case JSON:
		r.scan(p)
	case Lines, Events:
		for len(p) > 0 {
			if !r.inRecord && !r.counts.awaitDone() {
				dull := r.wholeRecords(p[:indexNotable(p)])
				r.counts.begun = r.counts.begun || r.containsData(p[:dull])
				p = p[dull:]
			}
			p = r.scanRecord(p)
		}
	}
}

// containsData reports whether some whole records are more than comments.
func (r *Reader) containsData(records []byte) bool {
	if r.format == Lines {
		return len(records) > 0
	}
	return hasPrefix(records, dataField) || bytes.Contains(records, []byte("\n"+dataField))
}

// indexNotable returns an index within the first text that may be a count's key or
// tell of an error, or len(p).
func indexNotable(p []byte) int {
	p = p[:indexCountKey(p)]
	if i := bytes.Index(p, []byte(`ror"`)); i >= 0 { // Far fewer words have an r than an e.
		return i
	}
	return len(p)
}

// indexCountKey returns an index within the first text that ends as the key of
// a count does, or len(p). It searches for the rarest byte of each ending.
func indexCountKey(p []byte) int {
	for i := 0; ; i++ {
		n := bytes.IndexByte(p[i:], '_')
		if n < 0 {
			break
		}
		i += n
		if rest := p[i:]; hasPrefix(rest, `_tokens"`) || hasPrefix(rest, `_count"`) || hasPrefix(rest, `_n"`) {
			p = p[:i]
			break
		}
	}
	for i := 0; ; i++ {
		n := bytes.IndexByte(p[i:], 'C')
		if n < 0 {
			return len(p)
		}
		if i += n; hasPrefix(p[i:], `Count"`) {
			return i
		}
	}
}

func hasPrefix(p []byte, prefix string) bool {
	return len(p) >= len(prefix) && string(p[:len(prefix)]) == prefix
}

// wholeRecords returns the length of the complete records that p starts with.
func (r *Reader) wholeRecords(p []byte) int {
	for {
		end := bytes.LastIndexByte(p, '\n')
		if end < 0 || r.format == Lines {
			return end + 1
		}
		for p = p[:end]; len(p) > 0 && p[len(p)-1] == '\r'; {
			p = p[:len(p)-1]
		}
		if len(p) == 0 || p[len(p)-1] == '\n' {
			return end + 1
		}
	}
}

// scanRecord parses up to the end of a record, and returns what follows it.
func (r *Reader) scanRecord(p []byte) []byte {
	for len(p) > 0 {
		r.inRecord = true
		line := p
		if end := bytes.IndexByte(p, '\n'); end >= 0 {
			line = p[:end+1]
		}
		p = p[len(line):]
		if r.scanLine(line) {
			r.inRecord, r.position = false, position{} // A malformed record spoils no other.
			r.counts.begun = r.counts.begun || r.hasData || r.format == Lines
			break
		}
	}
	return p
}

// scanLine takes a line or a part of one, and reports whether that ends a record.
func (r *Reader) scanLine(line []byte) (ended bool) {
	whole := line[len(line)-1] == '\n'
	if r.format == Lines {
		r.scan(line)
		return whole
	}
	for ; len(line) > 0 && int(r.field) < len(dataField); line = line[1:] {
		switch c := line[0]; {
		case c == dataField[r.field]:
			r.field++
		case r.field == 0 && c == '\n':
			return true
		case r.field > 0 || c != '\r':
			r.field = otherField
		}
	}
	if r.field != otherField {
		r.hasData = r.hasData || int(r.field) == len(dataField)
		r.scan(line)
	}
	if whole {
		r.field = 0
	}
	return false
}
