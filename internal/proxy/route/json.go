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
	previous      span // The id of the response that it continues.
	background    span
	choices       span // How many it asks for.
	conversation

	// Ollama reads keys in any case, so these two are found in any.
	streams      bool // Some "stream" is neither false nor null.
	options      span // Of "stream_options".
	optionsExact bool // Its key is in lower case.

	models int // How many keys some server could take for the model's.

	end int // Of the last value.
}

// set notes a value, if its key is one of the fields.
func (f *fields) set(key []byte, value span, data []byte) {
	f.end = value.end
	switch {
	case bytes.EqualFold(key, []byte("stream")):
		off := string(value.of(data)) == "false" || string(value.of(data)) == "null"
		f.streams = f.streams || !off
	case bytes.EqualFold(key, []byte("model")):
		f.models++
	case bytes.EqualFold(key, []byte(optionsKey)):
		f.options = value
		f.optionsExact = string(key) == optionsKey
	}
	switch string(key) {
	case "n", "n_cmpl":
		f.choices = value
	case "model":
		f.model = value
	case "stream":
		f.stream = value
	case "name":
		f.name = value
	case "previous_response_id":
		f.previous = value
	case "background":
		f.background = value
	case "prompt_cache_key":
		f.cacheKey = value
	case "metadata":
		f.metadata = value
	case "system", "instructions", "systemInstruction", "system_instruction":
		f.system = value
	case "messages", "input", "contents":
		f.turns = value
	case "prompt":
		f.prompt = value
	}
}

// scanJSON finds the fields of the JSON object at data[i:] without decoding or allocating.
//
// It checks only the structure of the top level. What lies inside a value is
// for the model server to judge, and some accept more than the standard does.
func scanJSON(data []byte, i int) (fields, error) {
	var f fields
	if i = skipSpace(data, i); !at(data, i, '{') {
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
		f.set(unquoteKey(key.of(data)), value, data)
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

// unquoteKey returns nil for an escaped key that is too long to be of a field.
func unquoteKey(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	if len(quoted) > 32*len(`\u0000`) {
		return nil
	}
	text, _ := decodeString(quoted)
	return []byte(text)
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
