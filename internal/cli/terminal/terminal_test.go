package terminal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestColumnsLineUpWhateverTheText(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Output{Writer: &out}.Print(Columns([]Line{
		{{Bold, "模型"}, {Plain, "a"}},
		{{Red, "\x1b\u202e"}, {Plain, "b\n"}},
		{{Plain, "e\u0301"}, {Plain, ""}},
	})...))
	assert.Equal(t, "模型        a\n\\x1b\\u202e  b\\n\ne\u0301\n", out.String())
}

func TestTableAlignsRightAndKeepsAMinimumWidth(t *testing.T) {
	var out strings.Builder
	table := Table{Gap: 1, Columns: []Column{{MinWidth: 4}, {AlignRight: true}}}
	require.NoError(t, Output{Writer: &out}.Print(table.Align([]Line{Text(Plain, "a", "100", "x"), Text(Plain, "bb", "2")})...))
	assert.Equal(t, "a    100 x\nbb     2\n", out.String())
}

func TestScreenKeepsToItsSize(t *testing.T) {
	var out strings.Builder
	screen := Screen{Output: Output{&out, true, func() (int, int) { return 18, 3 }}}
	long := Line{{Red, "0123456789"}, {Plain, "0123456789"}, {Plain, "x"}}
	require.NoError(t, screen.Draw([]Line{long, nil, nil}))
	assert.Equal(t, "\x1b[?1049h\x1b[H\x1b[31m0123456789\x1b[0m012345…\x1b[K\n\x1b[2mand 2 more lines\x1b[0m\x1b[K\n\x1b[J", out.String())

	out.Reset()
	require.NoError(t, screen.Close())
	assert.Equal(t, "\x1b[?1049l\x1b[31m0123456789\x1b[0m0123456789x\n\n\n", out.String())
}
