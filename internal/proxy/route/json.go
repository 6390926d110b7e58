package route

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

var (
	errNotObject = errors.New("it is not a JSON object")
	errSyntax    = errors.New("its JSON is malformed or cut short")
	errNotString = errors.New(`its "model" is not a string`)
)

// A span is where a value lies in a body. The zero span means none.
type span struct{ start, end int }

func (s span) of(data []byte) []byte { return data[s.start:s.end] }

// fields are the top-level values that routing needs. Of duplicates each is
// the last, which is the one that the servers take.
type fields struct {
	model, stream span
	name          span // Ollama's older word for model.
}

// scanJSON finds the fields of a JSON object without decoding or allocating.
//
// It checks only the structure of the top level. What lies inside a value is
// for the model server to judge, and some accept more than the standard does.
func scanJSON(data []byte) (fields, error) {
	var f fields
	i := skipSpace(data, 0)
	if !at(data, i, '{') {
		return f, errNotObject
	}
	if i = skipSpace(data, i+1); at(data, i, '}') {
		return f, nil
	}
	for at(data, i, '"') {
		key := span{i, skipString(data, i)}
		if i = skipSpace(data, key.end); !at(data, i, ':') {
			break
		}
		i = skipSpace(data, i+1)
		value := span{i, skipValue(data, i)}
		if value.end == value.start {
			break
		}
		switch quoted := key.of(data); {
		case isKey(quoted, "model"):
			f.model = value
		case isKey(quoted, "stream"):
			f.stream = value
		case isKey(quoted, "name"):
			f.name = value
		}
		if i = skipSpace(data, value.end); at(data, i, '}') {
			return f, nil
		} else if !at(data, i, ',') {
			break
		}
		i = skipSpace(data, i+1)
	}
	return fields{}, errSyntax
}

func at(data []byte, i int, c byte) bool { return i < len(data) && data[i] == c }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// The skip functions return the index after what starts at i, or len(data) if
// it does not end.

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

func skipValue(data []byte, i int) int {
	for depth := 0; i < len(data); {
		switch c := data[i]; {
		case c == '"':
			i = skipString(data, i)
		case c == '{' || c == '[':
			depth++
			i++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || isSpace(c)):
			return i
		case c == '}' || c == ']':
			depth--
			i++
		default:
			i++
		}
	}
	return i
}

func isKey(quoted []byte, key string) bool {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1:len(quoted)-1]) == key
	}
	if len(quoted) > len(key)*len(`\u0000`)+2 {
		return false
	}
	text, err := decodeString(quoted)
	return err == nil && text == key
}

// decodeString gives "" for null, and for no value.
func decodeString(value []byte) (string, error) {
	if len(value) == 0 {
		return "", nil
	}
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' && isPlain(value[1:len(value)-1]) {
		return string(value[1 : len(value)-1]), nil
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return "", errNotString
	}
	return text, nil
}

// isPlain reports whether text means the same inside a JSON string as outside.
func isPlain(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '\\' || c == '"' })
}

func encodeString(text string) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
