package usage

import "bytes"

// A scanner follows JSON that arrives in pieces, and notes the values at the
// places where servers put counts. It does not validate.
type scanner struct {
	position
	counts counts
	seen   sighting
}

// A position is all that a scanner must remember between two bytes.
type position struct {
	in      *place // The innermost object or array that may hold counts; nil outside any.
	next    *place // What the last key stands for, until its value ends.
	skipped int32  // How many other objects and arrays are open within in.
	number  count  // The digits so far, of a value at next.
	first   byte   // Of that value.

	inString, escaped, inValue bool

	// text is the start of the last key, or of the string that is a mark's value.
	text    [maxKey + 1]byte // One longer, so that a longer key matches none.
	textLen uint8

	// These are of the answer's object that is open.
	stated fieldSet
	marks  marks
}

func (s *scanner) scan(p []byte) {
	for len(p) > 0 {
		switch {
		case s.inString:
			p = s.scanString(p)
		case s.skipped > 0:
			p = s.skip(p)
		default:
			s.step(p[0])
			p = p[1:]
		}
	}
}

// step takes a byte that is outside any string, and directly within s.in.
func (s *scanner) step(c byte) {
	if c == ' ' || c == '\t' || c == '\r' || c == '\n' {
		return
	}
	if s.inValue && s.first == 0 {
		s.first = c
	}
	switch c {
	case '"':
		s.inString, s.textLen = true, 0
		s.notCount()
	case ':':
		s.next = s.in.find(s.text[:s.textLen])
		s.inValue = true
	case ',':
		s.endValue()
	case '{', '[':
		s.open(c)
	case '}', ']':
		s.close()
	case 'D': // Of [DONE], since JSON has none outside a string.
		s.counts.done = s.counts.done || s.in == array && s.counts.awaitDone()
	case 'n', 'u', 'l': // A null leaves an earlier count as it is.
	default:
		if s.next != nil {
			s.number = s.number.append(c)
		}
	}
}

func (s *scanner) notCount() {
	if s.next != nil {
		s.number = invalid
	}
}

func (s *scanner) endValue() {
	switch {
	case s.next.isMark():
		s.marks.note(s.next.mark, s.first, s.text[:s.textLen])
	case s.next.isCount() && s.number != absent:
		s.counts.latest[s.next.field] = s.number
		s.stated.add(s.next.field)
		s.seen.counted = true
	}
	s.next = nil
	s.number = absent
	s.first = 0
	s.inValue = false
}

func (s *scanner) open(c byte) {
	inner := s.next
	switch {
	case s.in == nil && c == '{':
		inner = object
	case s.in == nil:
		inner = array
	case s.in.isList:
		inner = s.in.within[0]
	}
	if !inner.opensWith(c) {
		s.skipped = 1
		s.notCount()
		return
	}
	if isChoice := s.in != nil && s.in.key == "choices"; isChoice {
		s.marks.choices++
	}
	s.endValue()
	s.in = inner
}

func (s *scanner) close() {
	s.endValue()
	if s.in.isAnswer() {
		s.counts.endObject(s.stated, s.marks, s.in != object)
		s.stated, s.marks = 0, marks{}
	}
	if s.in != nil {
		s.in = s.in.parent
	}
}

// skip passes over a value that holds no count, as far as its end or its next string.
func (s *scanner) skip(p []byte) []byte {
	for i, c := range p {
		switch c {
		case '"':
			s.inString = true
			return p[i+1:]
		case '{', '[':
			s.skipped++
		case '}', ']':
			if s.skipped--; s.skipped == 0 {
				return p[i+1:]
			}
		}
	}
	return nil
}

// scanString returns what follows the end of the string. A key is kept as it is
// written, since no server escapes a letter.
func (s *scanner) scanString(p []byte) []byte {
	text, rest := p, []byte(nil)
	quote := bytes.IndexByte(p, '"')
	if quote >= 0 {
		text, rest = p[:quote], p[quote+1:]
	}
	if s.skipped == 0 && (!s.inValue || s.next.isMark()) {
		s.textLen += uint8(copy(s.text[s.textLen:], text))
	}
	if isOutput := s.skipped == 0 && s.next.isMark() && s.next.mark == textMark; isOutput && quote >= 0 {
		s.seen.noteText(text, len(p)-len(text))
	}
	backslashes := 0
	for backslashes < len(text) && text[len(text)-1-backslashes] == '\\' {
		backslashes++
	}
	if backslashes == len(text) && s.escaped {
		backslashes++
	}
	if s.escaped = backslashes%2 == 1; quote >= 0 {
		s.inString, s.escaped = s.escaped, false
	}
	return rest
}
