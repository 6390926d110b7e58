//go:build !amd64

package route

// IndexByte costs more than it saves when quotes are under shortGap bytes apart.
// Prose has a few such gaps in a row, so block scanning starts after denseAfter.
const shortGap, denseAfter = 24, 8

func skipEscapedQuotes(text []byte) int { return skipEscapedQuotesGeneric(text) }
