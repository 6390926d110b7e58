package file

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// A gap lies between words. It takes in a backslash that stands alone, which is
	// what remains of a continued line once YAML has folded it.
	gap = regexp.MustCompile(`^(\s|\\\s|\\$|#.*)*`)
	// A piece of a word is in single quotes, in double quotes, escaped or plain.
	piece = regexp.MustCompile(`(?s)^(?:'([^']*)'|"((?:\\.|[^"\\])*)"|\\(?:\n|(.))|([^\s'"\\;&|<>]+))`)
	// In double quotes, any other backslash stays, as those of a regular expression must.
	quotedEscape = regexp.MustCompile("\\\\(?:\n|([$`\"\\\\]))")
)

// splitWords splits text as a POSIX shell would, but expands nothing, and takes a
// line break for a space.
func splitWords(text string) (words []string, _ error) {
	for {
		if text = text[len(gap.FindString(text)):]; text == "" {
			return words, nil
		}
		var word strings.Builder
		rest := text
		for m := piece.FindStringSubmatch(rest); m != nil; m = piece.FindStringSubmatch(rest) {
			word.WriteString(m[1] + quotedEscape.ReplaceAllString(m[2], "$1") + m[3] + m[4])
			rest = rest[len(m[0]):]
		}
		switch {
		case rest != text:
			words, text = append(words, word.String()), rest
		case text[0] == '\'' || text[0] == '"':
			return nil, errors.New("has a quote that is not closed")
		default:
			return nil, errors.New("no shell runs, so ; & | < and > mean nothing; put them in quotes, or write sh -c '...'")
		}
	}
}
