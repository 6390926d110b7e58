package clients

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// documentedCurl is a command for the traffic port, with any further lines of it.
	documentedCurl = regexp.MustCompile(`(?m)^(?:\$ )?(curl .*/(?:v1|rouse)/(?:.*\\\n)*.*)$`)
	curlOrigin     = regexp.MustCompile(`(?:http://)?(?:localhost:8080|rouse\.rouse)/`)
	curlModel      = regexp.MustCompile(`"model": "[^"]*"`)
)

func documentedCurls(t *testing.T) (commands []string) {
	root := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := fs.ReadFile(root, name)
		for _, match := range documentedCurl.FindAllSubmatch(text, -1) {
			if curlOrigin.Match(match[1]) {
				commands = append(commands, string(match[1]))
			}
		}
		return err
	}))
	return commands
}

// testDocumentedCurls is for vLLM, which unlike other servers reads no body without its Content-Type.
func testDocumentedCurls(t *testing.T, s *server) {
	a := activate(t, nil, s)
	a.await(isUp)
	commands := documentedCurls(t)
	require.Greater(t, len(commands), 3)
	for _, command := range commands {
		command = curlOrigin.ReplaceAllLiteralString(command, a.url+"/")
		// The stand-in would go on until its context is full.
		command = curlModel.ReplaceAllLiteralString(command, `"max_tokens": 2, "model": "`+s.model+`"`)
		command = strings.Replace(command, "curl ", "curl --disable --noproxy '*' --fail-with-body ", 1)
		answer, err := output(exec.CommandContext(t.Context(), "sh", "-c", command))
		assert.NoError(t, err, "%s\n%s", command, answer)
	}
}
