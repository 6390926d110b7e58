package demo

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

var (
	escapes = regexp.MustCompile(`\x1b\[\d*[A-Za-z]|\r`)
	colors  = regexp.MustCompile(`\x1b\[\d*m`)
)

func frameOf(ready int, rate float64) Frame {
	return Frame{Caption: "A step.", Rows: []Row{{
		Model: "llama", State: status.Ready, Ready: ready, Wanted: ready, Rate: rate, Reason: fmt.Sprintf("%g req/s", rate),
	}}}
}

// draw returns what a screen writes for the last of some frames.
func draw(color bool, width, height int, frames ...Frame) string {
	var out strings.Builder
	s := newTableView(terminal.Output{Writer: &out, Color: color, Size: func() (int, int) { return width, height }})
	for _, f := range frames {
		out.Reset()
		s.Show(f)
	}
	return out.String()
}

func TestTableViewFitsTheTerminalAndReturnsToItsTop(t *testing.T) {
	for _, size := range [][2]int{{120, 40}, {30, 24}, {80, 4}} {
		width, height := size[0], size[1]
		text := draw(true, width, height, frameOf(3, 5))
		lines := strings.Split(escapes.ReplaceAllString(text, ""), "\n")
		assert.LessOrEqual(t, len(lines), height)
		for _, l := range lines {
			assert.Less(t, utf8.RuneCountInString(l), width, l)
		}
		assert.True(t, strings.HasSuffix(text, fmt.Sprintf("\x1b[%dA", len(lines)-1)), "%q", text)
	}
}

func TestTableViewAlignsItsColumns(t *testing.T) {
	assert.Contains(t, escapes.ReplaceAllString(draw(true, 80, 24, frameOf(3, 5)), ""), `
MODEL    STATE    REPLICAS WANTED  REQ/S  HELD  BUSY  SO FAR
llama    ready    ●●●           3    5.0     0     0  3
`)
}

func TestTableViewColorCanBeOff(t *testing.T) {
	assert.Regexp(t, colors, draw(true, 80, 24, frameOf(1, 1)))
	assert.NotRegexp(t, colors, draw(false, 80, 24, frameOf(1, 1)))
}

func TestTableViewTracesTheSizesSinceTheLastWake(t *testing.T) {
	var frames []Frame
	for _, ready := range []int{0, 2, 0, 0, 1, 1, 3, 0} {
		frames = append(frames, frameOf(ready, 0))
	}
	assert.Contains(t, draw(false, 80, 24, frames...), "  0 → 1 → 3 → 0\x1b[K")
}

func TestLogViewPrintsOnlyChanges(t *testing.T) {
	var out strings.Builder
	j := newLogView(&out)
	for _, f := range []Frame{frameOf(1, 1), frameOf(1, 2), frameOf(2, 3)} {
		j.Show(f)
	}
	assert.Regexp(t, `^.*A step.\n.*ready 1.*: 1 req/s\n.*ready 2.*: 3 req/s\n$`, out.String())
}
