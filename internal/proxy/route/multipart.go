package route

import (
	"bytes"
	"errors"
	"mime"
	"strings"
)

var errMultipart = errors.New("its multipart form is malformed or cut short")

// scanMultipart finds the fields of a form. Package mime/multipart would copy
// every file through its buffers, and cannot say where a value lies.
func scanMultipart(data []byte, boundary string) (fields, error) {
	var f fields
	delimiter := []byte("\n--" + boundary)
	i := len(delimiter) - 1
	if !bytes.HasPrefix(data, delimiter[1:]) {
		_, i = nextDelimiter(data, 0, delimiter)
	}
	for i >= 0 && !bytes.HasPrefix(data[i:], []byte("--")) {
		end, next := nextDelimiter(data, i, delimiter)
		if next < 0 {
			return fields{}, errMultipart
		}
		name, start := partName(data[i:end])
		if strings.EqualFold(name, "model") {
			f.models++
		}
		switch value := (span{i + start, end}); name {
		case "model":
			f.model = value
		case "stream":
			f.stream = value
		}
		i = next
	}
	if i < 0 {
		return fields{}, errMultipart
	}
	return f, nil
}

// nextDelimiter returns where the content before the next delimiter ends, and
// where the delimiter does; -1 if there is none.
func nextDelimiter(data []byte, from int, delimiter []byte) (before, after int) {
	for i := from; ; i = after {
		n := bytes.Index(data[i:], delimiter)
		if n < 0 {
			return -1, -1
		}
		before, after = i+n, i+n+len(delimiter)
		if before > from && data[before-1] == '\r' {
			before--
		}
		// Content may hold a longer word that starts like the boundary.
		if rest := data[after:]; len(rest) > 0 && isSpace(rest[0]) || bytes.HasPrefix(rest, []byte("--")) {
			return before, after
		}
	}
}

// partName returns the name of a form field, "" for a file, and where its
// value starts. part begins with the rest of its delimiter's line.
func partName(part []byte) (name string, start int) {
	for line := range bytes.Lines(part) {
		first := start == 0
		start += len(line)
		if line = bytes.TrimSpace(line); len(line) == 0 && !first {
			break
		}
		if key, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(key, []byte("Content-Disposition")) {
			_, params, _ := mime.ParseMediaType(string(value))
			if _, file := params["filename"]; !file {
				name = params["name"]
			}
		}
	}
	return name, start
}
