package route

import (
	"bytes"
	"encoding/binary"
)

// maxBlockScan is how far skipString scans in blocks before it tries IndexByte
// again, which is faster on text with no quotes.
const maxBlockScan = 8 << 10

// skipString returns the index after the string that starts at i, or len(data).
// Nearly all of a prompt passes through here. IndexByte finds a distant quote
// quickly, but a call for each quote is slow on JSON inside a string, such as a
// tool's result: it triples the CPU time of such a request. So where quotes are
// dense, it scans in blocks.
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
		if short++; n >= shortGap {
			short = 0
		} else if short >= denseAfter {
			i += skipEscapedQuotes(data[i-1 : min(i+maxBlockScan, len(data))])
		}
	}
}

// skipEscapedQuotesGeneric returns how many bytes at the start of text[2:] cannot end a
// string, because each quote in them follows exactly one backslash. It reads 8
// bytes at a time, and so rounds down.
func skipEscapedQuotesGeneric(text []byte) (n int) {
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
