package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(read(t, page), "")
}

// anchors returns the fragments that GitHub makes of a page's headings.
func anchors(t *testing.T, page string) []string {
	found := matches(`(?m)^#+ (.+)`, prose(t, page))
	for i, heading := range found {
		found[i] = strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	return found
}

func pages(t *testing.T, dir string) []string {
	found, err := filepath.Glob(root + dir + "*.md")
	require.NoError(t, err)
	require.NotEmpty(t, found)
	return found
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, page := range append(pages(t, ""), pages(t, "docs/")...) {
		for _, link := range matches(`\]\(([^):]+)\)`, prose(t, page)) {
			file, fragment, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s links to %s", page, link) && fragment != "" {
				assert.Contains(t, anchors(t, target), fragment, "%s links to %s", page, link)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	index := read(t, root+"docs/README.md")
	for _, page := range pages(t, "docs/") {
		if name := filepath.Base(page); name != "README.md" {
			assert.Contains(t, index, "]("+name+")")
		}
	}
}
