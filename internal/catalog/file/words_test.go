package file

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWordsAreSplitAsByAShell(t *testing.T) {
	for _, text := range []string{
		`-ot "blk\.\d+\.ffn_(up|down)=CPU" 'blk\.1' blk\\.2`,
		`"{\"stop\": \"\n\"}" x\ny "\$a \\ \` + "`" + `" \$b`,
		`'' "" a""b 'it'\''s' two\ words "é;ü"`,
		"a \\\n  b\\\nc \"d\\\ne\" 'f\\\ng'\th",
		`a#b "#c" ''#d # It's a comment.`,
	} {
		printed, err := exec.Command("sh", "-c", `printf '%s\0' `+text).Output()
		require.NoError(t, err, text)
		words, err := splitWords(text)
		require.NoError(t, err, text)
		assert.Equal(t, string(printed), strings.Join(words, "\x00")+"\x00", text)
	}
}

func TestALineMayBeContinuedInAnyStyleOfYAML(t *testing.T) {
	for _, text := range []string{"a\n b\n", "a \\\n b", "a \\  \n b", `a \ b`, "a \\ # c\n b", "a\n # c\n b \\"} {
		words, err := splitWords(text)
		require.NoError(t, err, text)
		assert.Equal(t, []string{"a", "b"}, words, text)
	}
}

func TestWhatAShellWouldExpandIsPlainText(t *testing.T) {
	want := []string{"$HOME", "${PORT}", "$(a)", "`", "blk.(1)", "{a,b}", "~root", "*", "a[0]"}
	words, err := splitWords(strings.Join(want, " "))
	require.NoError(t, err)
	assert.Equal(t, want, words)
}
