package file

import (
	"errors"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// No shell runs, so what one would expand is plain text. It is hidden from the parser
// behind Unicode's noncharacters. The first pairs keep escapes as they are.
var (
	hide = strings.NewReplacer(`\\`, `\\`, `\$`, `\$`, "\\`", "\\`",
		"$", "\ufdd0", "`", "\ufdd1", "(", "\ufdd2", ")", "\ufdd3", "{", "\ufdd4", "~", "\ufdd5")
	reveal = strings.NewReplacer(
		"\ufdd0", "$", "\ufdd1", "`", "\ufdd2", "(", "\ufdd3", ")", "\ufdd4", "{", "\ufdd5", "~",
		loneBackslash, `\`)
)

// A backslash that stands alone is no word. It is what remains of a continued line
// once YAML has folded it.
const loneBackslash = "\ufdd6"

var escapes = regexp.MustCompile(`\s(\\[ \t])+|\\.`)

// splitWords splits text as a POSIX shell would, but expands nothing, and takes a
// line break for a space.
func splitWords(text string) (words []string, _ error) {
	parser := syntax.NewParser(syntax.Variant(syntax.LangPOSIX))
	text = escapes.ReplaceAllStringFunc(" "+hide.Replace(text)+"\n", hideLoneBackslashes)
	for word, err := range parser.WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, explainSyntax(err)
		}
		fields, err := expand.Fields(&expand.Config{}, word)
		if err != nil {
			return nil, explainSyntax(err)
		}
		for _, field := range fields {
			if field != loneBackslash {
				words = append(words, reveal.Replace(field))
			}
		}
	}
	return words, nil
}

// hideLoneBackslashes leaves other escapes as they are.
func hideLoneBackslashes(match string) string {
	if match[0] == '\\' {
		return match
	}
	return strings.ReplaceAll(match, `\`, loneBackslash)
}

// explainSyntax quotes nothing of the command, which may have a key in it.
func explainSyntax(err error) error {
	if strings.Contains(err.Error(), "closing quote") {
		return errors.New("has a quote that is not closed")
	}
	return errors.New("no shell runs, so ; & | < and > mean nothing; put them in quotes, or write sh -c '...'")
}
