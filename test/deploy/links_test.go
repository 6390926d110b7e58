package deploy

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

func manualPages(t *testing.T) []string {
	return append(pages(t, "docs/"), pages(t, "docs/reference/")...)
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, page := range slices.Concat(pages(t, ""), manualPages(t), pages(t, "bench/"), pages(t, "bench/*/")) {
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

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, root+"README.md")
	for _, page := range manualPages(t) {
		assert.Contains(t, readme, "]("+strings.TrimPrefix(page, root)+")")
	}
}

func TestLinksInMessagesResolve(t *testing.T) {
	checked := 0
	check := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		for _, link := range matches(`\b(docs/[\w/]+\.md(?:#[\w-]+)?)`, read(t, name)) {
			checked++
			file, fragment, _ := strings.Cut(link, "#")
			if assert.FileExists(t, root+file, name) && fragment != "" {
				assert.Contains(t, anchors(t, root+file), fragment, name)
			}
		}
		return nil
	}
	for _, dir := range []string{"internal", "deploy"} {
		require.NoError(t, filepath.WalkDir(root+dir, check))
	}
	assert.NotZero(t, checked)
}
