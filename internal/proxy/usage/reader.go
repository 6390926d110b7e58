// Package usage reads the tokens, their counts and the errors that a model server puts in its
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
// A record is an event or a line of a stream.
type Reader struct {
	scanner
	format         Format
	choices        int
	records, steps int
	knownForm      bool // Some record has had output at a place that is known.
	hasData        bool // The record is no mere comment.
	// field is how much of dataField the line of an event has matched, or otherField.
	field uint8

	inRecord bool
	pattern  pattern // Of the last piece.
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
		if r.pattern.matches(p) {
			r.records++
			r.steps++
		} else if len(p) > 0 {
			r.scanStream(p)
		}
	}
}

// scanStream takes a piece of a stream, and keeps its pattern if it is one whole step.
func (r *Reader) scanStream(p []byte) {
	r.seen = sighting{}
	whole := !r.inRecord
	steps := r.steps
	var records, read, textEnd int
	for line := range bytes.Lines(p) {
		texts := r.seen.texts
		r.inRecord = !r.scanLine(line)
		read += len(line)
		if r.seen.texts > texts {
			textEnd = read - r.seen.rest
		}
		if !r.inRecord {
			r.endRecord()
			records++
		}
	}
	r.pattern = pattern{}
	if whole && records == 1 && !r.inRecord && r.knownForm && r.steps > steps {
		r.pattern = r.seen.pattern(p, textEnd)
	}
}

// mostPreamble is more records than any API sends before its first token.
const mostPreamble = 8

func (r *Reader) endRecord() {
	r.position = position{} // A malformed record spoils no other.
	if !r.hasData && r.format != Lines {
		return
	}
	r.hasData = false
	r.counts.begun = true
	r.records++
	// In a stream of a form that is not known, each record has to be taken for a token.
	unknownForm := !r.knownForm && r.records > mostPreamble
	r.knownForm = r.knownForm || r.counts.hasText
	if r.counts.hasText || unknownForm {
		r.steps++
	}
	r.counts.hasText = false
}

// FindsSteps reports whether the answer is a stream that can be read.
func (r *Reader) FindsSteps() bool { return r.format == Lines || r.format == Events }

// Steps returns how many records of a stream have had any of the model's output. Most have one token.
func (r *Reader) Steps() int { return r.steps }

// Interleaved reports whether a stream has had the output of several choices or prompts.
func (r *Reader) Interleaved() bool { return r.counts.interleaved }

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
