// Package trace reads logs of requests, for replay.
package trace

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Trace is a log of requests, in order of arrival.
type Trace struct {
	// Start is when the first request came, if the log has dates.
	Start time.Time
	// Models are the names in the log. One that names none has just "".
	Models []string
	// Namespaces are those of Models. It is nil if the log has none.
	Namespaces []string
	Requests   []Request
	// Prompts is nil unless the log has their blocks, each of BlockTokens.
	Prompts     []Prompt
	BlockTokens int
	Reading     Reading
}

// Span returns the time from the first arrival to the last.
func (t *Trace) Span() time.Duration { return t.Requests[len(t.Requests)-1].At }

// A Request is one line of a log.
type Request struct {
	At       time.Duration // Since the first.
	Duration time.Duration // On a pod.
	Model    int32         // An index into Models.
	Prompt   int32         // One more than an index into Prompts, or zero.
	// Input and Output are its tokens. They are zero unless Options.Tokens is set.
	Input, Output int32
	Batch         bool
}

// Options supply what a log leaves out. The zero value suits a log with common column names.
type Options struct {
	Columns Columns
	// TokenTime gives a duration to requests that have only token counts. The
	// zero value means 0.2 ms for an input token and 30 ms for an output token.
	TokenTime TokenTime
	// Duration is that of each request, in a log that has only their times.
	Duration time.Duration
	// Tokens has each request's token counts kept.
	Tokens bool
}

// TokenTime is how long a pod takes for each token.
type TokenTime struct{ Input, Output time.Duration }

// defaultTokenTime is about that of a mid-sized model on one GPU.
var defaultTokenTime = TokenTime{Input: 200 * time.Microsecond, Output: 30 * time.Millisecond}

// ParseTokenTime reads "input,output", such as "0.2ms,30ms".
func ParseTokenTime(text string) (TokenTime, error) {
	first, second, _ := strings.Cut(text, ",")
	input, inputErr := time.ParseDuration(trim(first))
	output, outputErr := time.ParseDuration(trim(second))
	if inputErr != nil || outputErr != nil || min(input, output) < 0 || max(input, output) == 0 {
		return TokenTime{}, errors.New("want a time for each input token and each output token, such as 0.2ms,30ms")
	}
	return TokenTime{input, output}, nil
}

// headSize is how much of a log is looked at to tell its format.
const headSize = 64 << 10

var (
	errTokens      = errors.New("want a number of tokens")
	errEmpty       = errors.New("the log has no requests")
	errOnlyLookups = errors.New("the log has only health checks and listings, which keep no model up")
	errNotUTF8     = errors.New("this is not UTF-8; save the log as UTF-8")
)

// Read reads a log in CSV, JSON Lines or a proxy's plain text, gzipped or not.
// An error in a row names its line.
func Read(r io.Reader, opts Options) (*Trace, error) {
	t, err := parse(r, opts)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the compressed log is cut short; copy it again")
	}
	return t, err
}

func parse(r io.Reader, opts Options) (*Trace, error) {
	r, err := gunzip(r)
	if err != nil {
		return nil, err
	}
	// A log is UTF-8, unless a byte order mark says that it is UTF-16.
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), headSize)
	peeked, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head := string(peeked)
	if !strings.Contains(head, "\n") && strings.Contains(head, "\r") {
		text, head = bufio.NewReader(crToLF{text}), strings.ReplaceAll(head, "\r", "\n")
	}
	if err := checkFormat(head); err != nil {
		return nil, err
	}
	b := newBuilder(opts)
	switch request := firstTextRequest(head); {
	case request != "":
		err = readText(text, request, b)
	case strings.HasPrefix(firstLine(head), "{"):
		err = readJSONLines(text, head, b)
	default:
		err = readCSV(text, head, b)
	}
	if err != nil {
		return nil, err
	}
	return b.finish()
}

// gunzip decompresses r if it is gzipped.
func gunzip(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(2)
	if string(magic) == "\x1f\x8b" {
		return gzip.NewReader(buffered)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return buffered, nil
}

// checkFormat says what to do with a file that is no log at all.
func checkFormat(head string) error {
	has := func(magic string) bool { return strings.HasPrefix(head, magic) }
	switch start := strings.TrimSpace(head); {
	case start == "":
		return errEmpty
	case has("PK\x03\x04"), has("\xd0\xcf\x11\xe0"):
		return errors.New("this is a workbook or a zip archive; save or unpack it as CSV")
	case has("PAR1"):
		return errors.New("this is a Parquet file; export it as CSV or JSON Lines")
	case has("\x28\xb5\x2f\xfd"), has("\xfd7zXZ"), has("BZh9"):
		return errors.New("this is compressed, but not with gzip; unpack it, or pipe it to rouse replay -")
	case has("\x1f\x8b"):
		return errors.New("this is gzipped twice; unpack it once")
	case strings.Contains(firstLine(head), "\x00"):
		return errNotUTF8
	case start[0] == '[' && strings.HasPrefix(strings.TrimSpace(start[1:]), "{"):
		return errors.New("this is a JSON array; make JSON Lines of it with jq -c '.[]'")
	}
	return nil
}

// firstLine returns the first that is neither blank nor a comment.
func firstLine(head string) string {
	for line := range strings.Lines(head) {
		if line = trim(line); line != "" && !isComment(line) {
			return line
		}
	}
	return ""
}

// isComment wants a space after #, so as not to skip a spreadsheet's #REF!.
func isComment(line string) bool {
	return line == "#" || strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "//")
}

// A crToLF reads text whose lines end in a bare carriage return, as Excel
// for the Mac writes it.
type crToLF struct{ io.Reader }

func (l crToLF) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
