package usage

import "bytes"

// A scanner follows JSON that arrives in pieces, and notes the numbers at the
// places where servers put counts. It does not validate.
type scanner struct {
	position
	counts counts
}

// A position is all that a scanner must remember between two bytes.
type position struct {
	in      *place // The innermost object or array that may hold counts; nil outside any.
	next    *place // What the last key stands for, until its value ends.
	skipped int32  // How many other objects and arrays are open within in.
	number  count  // The digits so far, of a value at next.

	inString, escaped, inValue bool

	keyLen uint8
	key    [maxKey + 1]byte // One longer, so that a longer key matches none.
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
	switch c {
	case ' ', '\t', '\r', '\n':
	case '"':
		s.inString, s.keyLen = true, 0
		s.notCount()
	case ':':
		s.next, s.inValue = s.in.find(s.key[:s.keyLen]), true
	case ',':
		s.endValue()
	case '{', '[':
		s.open(c)
	case '}', ']':
		if s.endValue(); s.in != nil {
			s.in = s.in.parent
		}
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
	if s.number != absent && s.next != nil && s.next.within == nil {
		s.counts.of[s.next.field] = s.number
	}
	s.next, s.number, s.inValue = nil, absent, false
}

func (s *scanner) open(c byte) {
	switch {
	case s.in == nil && c == '{':
		s.in = object
	case s.in == nil:
		s.in = array
	case s.in == array && c == '{':
		s.in = element
	case s.next != nil && s.next.within != nil && c == '{':
		s.in = s.next
	default:
		s.skipped = 1
		s.notCount()
		return
	}
	s.next, s.number, s.inValue = nil, absent, false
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
	if s.skipped == 0 && !s.inValue {
		s.keyLen += uint8(copy(s.key[s.keyLen:], text))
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
