package route

import "math"

// With vector instructions, the first escaped quote is reason enough to scan in blocks.
const shortGap, denseAfter = math.MaxInt, 1

// skipEscapedQuotes is skipEscapedQuotesGeneric in SSE2, 16 bytes at a time.
//
// On the quoted JSON of BenchmarkScanJSON it takes 1.3 instructions a byte, and
// the Go version 6.9. That saves a quarter of the activator's CPU time for a
// request with 260 KB of such text. On prose it saves little or nothing.
//
//go:noescape
func skipEscapedQuotes(text []byte) int
