package route

import "math"

// With vector instructions, the first escaped quote is reason enough to stop leaping.
const shortLeap, denseAfter = math.MaxInt, 1

// harmlessPrefix is harmlessWords, 16 bytes at a time.
//
//go:noescape
func harmlessPrefix(text []byte) int
