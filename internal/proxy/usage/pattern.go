package usage

import (
	"bytes"
	"hash/maphash"
)

// A pattern is a record that has been parsed, but for its one piece of text. Most records of
// a stream differ from the last only there, and to see that takes a tenth as long as parsing.
type pattern struct {
	head, tail int // The bytes before and after the text. Zero matches nothing.
	headSum    uint64
	tailSum    uint64
}

var patternSeed = maphash.MakeSeed()

func patternOf(record []byte, head, tail int) pattern {
	return pattern{
		head:    head,
		tail:    tail,
		headSum: maphash.Bytes(patternSeed, record[:head]),
		tailSum: maphash.Bytes(patternSeed, record[len(record)-tail:]),
	}
}

// matches reports whether a piece of a stream is that record with another text.
func (p pattern) matches(piece []byte) bool {
	if p.head == 0 || len(piece) <= p.head+p.tail {
		return false
	}
	return isPlain(piece[p.head:len(piece)-p.tail]) && p == patternOf(piece, p.head, p.tail)
}

// isPlain reports whether text is sure to lie within one string.
func isPlain(text []byte) bool { return !bytes.ContainsAny(text, "\"\\\n") }

// A sighting is what the scanner has seen in one piece of a stream.
type sighting struct {
	counted bool // It had some count.
	texts   int
	// length is that of the last text, and rest what its line had after it.
	length, rest int
}

func (s *sighting) noteText(text []byte, rest int) {
	s.texts++
	s.length = len(text)
	s.rest = rest
}

// pattern returns that of a piece that was one whole record, if its text was all that it said.
// textEnd is where in it the text ended.
func (s *sighting) pattern(record []byte, textEnd int) pattern {
	if s.counted || s.texts != 1 || s.length == 0 {
		return pattern{}
	}
	return patternOf(record, textEnd-s.length, len(record)-textEnd)
}
