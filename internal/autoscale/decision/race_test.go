//go:build race

package decision

// A history has one goroutine, so the race detector would only make it ten times as slow.
const histories = 1000
