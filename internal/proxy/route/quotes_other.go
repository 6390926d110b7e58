//go:build !amd64

package route

// A leap of less than shortLeap bytes costs more than it saves. Prose has a
// few in a row, and denseAfter are taken for a sign of many more.
const shortLeap, denseAfter = 24, 8

func harmlessPrefix(text []byte) int { return harmlessWords(text) }
