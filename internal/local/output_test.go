package local

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestOutputIsSplitIntoBoundedLines(t *testing.T) {
	var shown []string
	o := newOutput("m", func(name, line string) { shown = append(shown, name+":"+line) })
	for _, part := range []string{"one\r\ntw", "o\n\n10%\r20%\r", strings.Repeat("x", 3*maxLineBytes), "x\nlast"} {
		fmt.Fprint(o, part)
	}
	long := strings.Repeat("x", maxLineBytes)
	assert.Equal(t, []string{"one", "two", "10%", "20%", long, "last"}, o.lastLines())
	assert.NoError(t, o.Close())
	assert.Equal(t, []string{"m:one", "m:two", "m:10%", "m:20%", "m:" + long, "m:last"}, shown)
}

func TestAFloodIsCountedAndItsEndIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		o := newOutput("m", func(_, line string) { shown = append(shown, line) })
		for i := range burstLines + 100 {
			fmt.Fprintln(o, i)
		}
		assert.NoError(t, o.Close())
		assert.Equal(t, []string{fmt.Sprint(burstLines - 1), "(100 lines are not shown, as they came too fast)"}, shown[burstLines-1:])
		last := o.lastLines()
		assert.Len(t, last, keptLines)
		assert.Equal(t, fmt.Sprint(burstLines+99), last[keptLines-1])
	})
}
