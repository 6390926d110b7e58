package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options say what a log does not say of itself. The zero value suits a log
// with usual column names.
type Options struct {
	Columns Columns
	// TokenTime gives a duration to requests that have only token counts. The
	// zero value stands for DefaultTokenTime.
	TokenTime TokenTime
}

// TokenTime is how long a pod takes for each token.
type TokenTime struct{ Input, Output time.Duration }

// DefaultTokenTime is about that of a mid-sized model on one GPU.
var DefaultTokenTime = TokenTime{Input: 200 * time.Microsecond, Output: 30 * time.Millisecond}

// ParseTokenTime reads "input,output", such as "0.2ms,30ms".
func ParseTokenTime(text string) (TokenTime, error) {
	first, second, _ := strings.Cut(text, ",")
	input, inputErr := time.ParseDuration(clean(first))
	output, outputErr := time.ParseDuration(clean(second))
	if inputErr != nil || outputErr != nil || min(input, output) < 0 || max(input, output) == 0 {
		return TokenTime{}, errors.New("want a time for each input token and each output token, such as 0.2ms,30ms")
	}
	return TokenTime{input, output}, nil
}

// headSize is how much of a log is looked at to tell its form.
const headSize = 64 << 10

var errEmpty = errors.New("the log has no requests")

// Read reads a log in CSV or JSON Lines, gzipped or not. An error in a row
// names its line.
func Read(r io.Reader, opts Options) (*Trace, error) {
	t, err := parse(r, opts)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the compressed log is cut short; copy it again")
	}
	return t, err
}

func parse(r io.Reader, opts Options) (*Trace, error) {
	text, err := decode(r)
	if err != nil {
		return nil, err
	}
	head, err := peek(text)
	if err != nil {
		return nil, err
	}
	b := newBuilder(opts)
	switch start := bytes.TrimSpace(head); {
	case len(start) == 0:
		err = errEmpty
	case start[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(start[1:]), []byte("{")):
		err = errors.New("this is a JSON array; make JSON Lines of it with jq -c '.[]'")
	case startsWithObject(string(start)):
		err = readJSONLines(text, b)
	default:
		err = readCSV(text, string(head), b)
	}
	if err != nil {
		return nil, err
	}
	return b.finish()
}

func startsWithObject(head string) bool {
	for line := range strings.Lines(head) {
		if line = clean(line); line != "" && !isComment(line) {
			return line[0] == '{'
		}
	}
	return false
}

// isComment wants a space after #, so as not to skip a spreadsheet's #REF!.
func isComment(line string) bool {
	return line == "#" || strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "//")
}

// decode returns r as text with no compression and no byte order mark, whose
// lines end in a line feed.
func decode(r io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReaderSize(r, headSize)
	head, err := peek(text)
	has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case err != nil:
		return nil, err
	case has("\x1f\x8b"):
		if r, err = gzip.NewReader(text); err != nil {
			return nil, err
		}
	case has("PK\x03\x04"), has("\xd0\xcf\x11\xe0"):
		return nil, errors.New("this is a workbook or a zip archive; save or unpack it as CSV")
	case has("PAR1"):
		return nil, errors.New("this is a Parquet file; export it as CSV or JSON Lines")
	case has("\x28\xb5\x2f\xfd"), has("\xfd7zXZ"), has("BZh9"):
		return nil, errors.New("this is compressed, but not with gzip; unpack it, or pipe it to rouse replay -")
	case has("\xff\xfe"), len(head) > 1 && head[0] != 0 && head[1] == 0:
		r = transform.NewReader(text, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder())
	case has("\xfe\xff"), len(head) > 1 && head[0] == 0 && head[1] != 0:
		r = transform.NewReader(text, unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder())
	case has(byteOrderMark):
		_, err = text.Discard(len(byteOrderMark))
		return text, err
	case bytes.ContainsRune(head, '\r') && !bytes.ContainsRune(head, '\n'):
		r = lineFeeder{text}
	default:
		return text, nil
	}
	return decode(r)
}

const byteOrderMark = "\ufeff"

func peek(r *bufio.Reader) ([]byte, error) {
	head, err := r.Peek(headSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// A lineFeeder reads text whose lines end in a bare carriage return, as Excel
// for the Mac writes it.
type lineFeeder struct{ io.Reader }

func (l lineFeeder) Read(p []byte) (int, error) {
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
