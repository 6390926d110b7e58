package route

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A coding is a compression or a character encoding around a body. A body is
// decoded only to be searched, and encoded again only after a renaming.
type coding struct {
	decode func(data []byte) (io.ReadCloser, error)
	encode func(w io.Writer) io.WriteCloser
	// largeWindow is set if a few bytes can make the decoder take many MiB.
	largeWindow bool
}

var compressions = map[string]coding{
	"gzip": {
		decode: func(data []byte) (io.ReadCloser, error) { return gzip.NewReader(bytes.NewReader(data)) },
		encode: func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	},
	"deflate": {
		decode: func(data []byte) (io.ReadCloser, error) {
			if r, err := zlib.NewReader(bytes.NewReader(data)); err == nil {
				return r, nil
			}
			return flate.NewReader(bytes.NewReader(data)), nil // Some clients leave zlib's frame out.
		},
		encode: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	},
	"br": {
		decode: func(data []byte) (io.ReadCloser, error) {
			return io.NopCloser(brotli.NewReader(bytes.NewReader(data))), nil
		},
		encode:      func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, brotli.BestSpeed) },
		largeWindow: true,
	},
	"zstd": {
		decode: func(data []byte) (io.ReadCloser, error) {
			// RFC 9659 bounds the window of the content coding.
			r, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
			if err != nil {
				return nil, err
			}
			return r.IOReadCloser(), nil
		},
		encode: func(w io.Writer) io.WriteCloser {
			z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) // Only a bad option fails.
			return z
		},
		largeWindow: true,
	},
}

// contentCodings returns the codings of a Content-Encoding, outermost first.
func contentCodings(header []string) ([]coding, error) {
	var codings []coding
	for _, name := range slices.Backward(model.ParseList(strings.ToLower(strings.Join(header, ",")))) {
		c, ok := compressions[strings.TrimPrefix(name, "x-")]
		switch {
		case name == "identity" || name == "utf-8": // Clients often send "utf-8" here by mistake.
		case !ok:
			return nil, fmt.Errorf("its Content-Encoding %.32q is none of gzip, deflate, br and zstd", name)
		case len(codings) == 2:
			return nil, fmt.Errorf("it is compressed more than %d times", len(codings))
		default:
			codings = append(codings, c)
		}
	}
	return codings, nil
}

const byteOrderMark = "\uFEFF"

// wideCharset recognises JSON in UTF-16 or UTF-32, which Python's servers
// accept and Windows PowerShell can send. A byte order mark stays in the text.
func wideCharset(data []byte) (coding, bool) {
	if len(data) < 4 {
		return coding{}, false
	}
	var charset encoding.Encoding
	switch start := string(data[:4]); {
	case start[:2] == "\x00\x00":
		charset = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case start[2:] == "\x00\x00":
		charset = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case start[0] == 0 || start[:2] == "\xfe\xff":
		charset = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case start[1] == 0 || start[:2] == "\xff\xfe":
		charset = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return coding{}, false
	}
	return coding{
		decode: func(data []byte) (io.ReadCloser, error) {
			return io.NopCloser(charset.NewDecoder().Reader(bytes.NewReader(data))), nil
		},
		encode: func(w io.Writer) io.WriteCloser { return transform.NewWriter(w, charset.NewEncoder()) },
	}, true
}

// sniffLength is enough for a byte order mark and a brace, in any charset.
const sniffLength = 8

// mayBeJSON reports whether a body that starts so may be a JSON object.
func mayBeJSON(start []byte) bool {
	start = start[:min(len(start), sniffLength)]
	text := bytes.ReplaceAll(start, []byte{0}, nil)
	for _, mark := range []string{byteOrderMark, "\xff\xfe", "\xfe\xff"} {
		text = bytes.TrimPrefix(text, []byte(mark))
	}
	i := skipSpace(text, 0)
	return len(text) > 0 && (i == len(text) || text[i] == '{')
}
