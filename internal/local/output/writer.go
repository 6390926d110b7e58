// Package output reads and keeps what model servers print.
package output

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

const maxLineBytes = 1000

// escapes are a terminal's sequences for colour, the cursor and the title.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// A Writer splits a stream into lines of plain text, and cuts those that are very long.
type Writer struct {
	onLine func(string)

	mu      sync.Mutex
	partial []byte
}

// NewWriter returns a writer that gives onLine each line that is not blank. onLine must not block.
func NewWriter(onLine func(string)) *Writer { return &Writer{onLine: onLine} }

// Write takes a carriage return for the end of a line too, as progress bars print nothing else.
func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for rest := data; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			w.add(rest)
			break
		}
		w.add(rest[:end])
		w.endLine()
		rest = rest[end+1:]
	}
	return len(data), nil
}

func (w *Writer) add(text []byte) {
	w.partial = append(w.partial, text[:min(len(text), maxLineBytes-len(w.partial))]...)
}

func (w *Writer) endLine() {
	line := string(w.partial)
	w.partial = w.partial[:0]
	if strings.Contains(line, "\x1b") {
		line = escapes.ReplaceAllString(line, "")
	}
	if strings.TrimSpace(line) != "" {
		w.onLine(line)
	}
}

// Close ends a last line that has no end.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endLine()
	return nil
}
