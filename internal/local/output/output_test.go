package output

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStreamIsSplitIntoBoundedLinesOfPlainText(t *testing.T) {
	var lines []string
	w := NewWriter(func(line string) { lines = append(lines, line) })
	for _, part := range []string{
		"one\r\ntw", "o\n\n10%\r20%\r", strings.Repeat("x", 3*maxLineBytes), "x\n",
		"\x1b[1;3", "1mred\x1b[0m\x1b(B \x1b]0;title\x07text\n\x1b[2K\nlast",
	} {
		fmt.Fprint(w, part)
	}
	assert.NoError(t, w.Close())
	assert.Equal(t, []string{"one", "two", "10%", "20%", strings.Repeat("x", maxLineBytes), "red text", "last"}, lines)
}

func TestFloodIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		throttle := NewThrottle(func(line string) { shown = append(shown, line) })
		for i := range burstLines + 100 {
			throttle.Add(fmt.Sprint(i))
		}
		throttle.Flush()
		want := []string{fmt.Sprint(burstLines - 1), "(100 lines are not shown, as they came too fast)"}
		assert.Equal(t, want, shown[burstLines-1:])
	})
}

func TestLogKeepsItsEndAndCanBeFollowed(t *testing.T) {
	var log Log
	for i := range keptLines + 5 {
		log.Add("a", fmt.Sprint(i))
	}
	lines, next, grown := log.After(0)
	assert.Len(t, lines, keptLines)
	assert.Equal(t, "5", lines[0].Text)

	log.Add("b", "more")
	<-grown
	lines, _, _ = log.After(next)
	assert.Len(t, lines, 1)
	assert.Equal(t, []string{"more"}, log.Of("b", time.Time{}))
	lines, _, _ = log.After(1 << 30)
	assert.Len(t, lines, keptLines, "its reader knew an earlier Rouse")
}

func TestCauseIsTheFirstOfTheMostTellingLines(t *testing.T) {
	for _, text := range []string{
		`WARNING Failed to import a kernel with ModuleNotFoundError: no such file
		ERROR the engine failed to start
		ERROR   File "core.py", line 7, in run
		ERROR     raise ValueError(
		> ERROR ValueError: the context is longer than the cache can hold
		RuntimeError: Engine core initialization failed. See root cause above.`,

		`KeyError: 'cache'
		During handling of the above exception, another exception occurred:
		> torch.OutOfMemoryError: CUDA out of memory.
		RuntimeError: the worker has died`,

		`0.00.001.100 W failed to mlock: permission denied
		cuda_init: failed to initialize
		> 0.00.017.100 E failed to open GGUF file 'a.gguf' (No such file or directory)
		0.00.017.200 E failed to load model`,

		`loading
		> error: the model has no tokenizer
		exiting due to an error`,
	} {
		before, after, _ := strings.Cut(strings.ReplaceAll(text, "\t", ""), "> ")
		want, _, _ := strings.Cut(after, "\n")
		assert.Equal(t, want, Cause(strings.Split(before+after, "\n")))
	}
	assert.Empty(t, Cause([]string{"loading", "0 errors"}))
}

func TestAddressThatAServerAnnounces(t *testing.T) {
	for line, want := range map[string]string{
		"srv main: server is listening on http://127.0.0.1:8080":    "127.0.0.1:8080",
		`level=INFO msg="Listening on [::]:11434 (version 0.24.0)"`: "[::]:11434",
		"Uvicorn running on http://0.0.0.0:8000 (Press CTRL+C)":     "0.0.0.0:8000",
		"running on cuda:0": "",
	} {
		assert.Equal(t, want, Address(line))
	}
}
