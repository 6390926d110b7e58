package route

import (
	"bytes"
	"encoding/binary"
)

// stretch is how far skipString goes without a leap, before it tries one again.
const stretch = 8 << 10

// skipString returns the index after the string that starts at i, or len(data).
// Nearly all of a prompt goes by here. It leaps from quote to quote, as
// IndexByte uses vector instructions, until the leaps get too short to pay.
func skipString(data []byte, i int) int {
	for short := 0; ; {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += 1 + n
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
		if short++; n >= shortLeap {
			short = 0
		} else if short >= denseAfter {
			i += harmlessPrefix(data[i-1 : min(i+stretch, len(data))])
		}
	}
}

// harmlessWords returns a number of bytes at the start of text[2:] in which
// every quote comes after exactly one backslash, and so cannot end a string.
func harmlessWords(text []byte) (n int) {
	const ones = 0x0101010101010101
	// differs sets the top bit of each of the eight bytes at b that is not c.
	differs := func(b []byte, c uint64) uint64 {
		word := binary.LittleEndian.Uint64(b) ^ c*ones
		return (word&(0x7f*ones) + 0x7f*ones) | word
	}
	for ; n+10 <= len(text); n += 8 {
		at := text[n : n+10]
		if ^differs(at[2:], '"')&(differs(at[1:], '\\')|^differs(at, '\\'))&(0x80*ones) != 0 {
			break
		}
	}
	return n
}
