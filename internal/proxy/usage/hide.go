package usage

import (
	"bytes"
	"io"
	"slices"

	"github.com/tidwall/gjson"
)

// maxHidden is far more than an event of usage takes. A longer event passes as it arrives.
const maxHidden = 16 << 10

// A Hider reads a stream for which Rouse has asked for usage, and gives the events
// that the client would have got had it not.
type Hider struct {
	source io.Reader
	usage  *Reader
	err    error

	ready   bytes.Buffer
	partial []byte // The start of an event.
	long    bool   // Part of that event has been passed on.
	// finish is an event that ends a choice, until the next is known. When llama.cpp is
	// asked for usage it moves its timings from there to the event that is hidden.
	finish []byte
}

// Hide returns a reader of source, which also feeds all of it to usage.
func Hide(source io.Reader, usage *Reader) *Hider { return &Hider{source: source, usage: usage} }

func (h *Hider) Read(p []byte) (int, error) {
	for h.ready.Len() == 0 && h.err == nil {
		var n int
		n, h.err = h.source.Read(p)
		h.usage.Feed(p[:n])
		h.take(p[:n])
		if h.err != nil {
			h.pass(h.partial)
		}
	}
	n, _ := h.ready.Read(p)
	if h.ready.Len() > 0 {
		return n, nil
	}
	return n, h.err
}

func (h *Hider) take(data []byte) {
	for line := range bytes.Lines(data) {
		h.partial = append(h.partial, line...)
		switch {
		case endsEvent(h.partial):
			h.takeEvent(h.partial)
			h.partial, h.long = h.partial[:0], false
		case len(h.partial) > maxHidden:
			// The last bytes stay, as they may be the start of its end.
			cut := len(h.partial) - len("\n\r")
			h.pass(h.partial[:cut])
			h.partial, h.long = slices.Delete(h.partial, 0, cut), true
		case !h.long && isComment(h.partial):
			h.pass(h.partial) // It may be all that keeps the connection alive.
			h.partial = h.partial[:0]
		}
	}
}

func endsEvent(text []byte) bool {
	return bytes.HasSuffix(text, []byte("\n\n")) || bytes.HasSuffix(text, []byte("\n\r\n"))
}

// isComment is also true of the blank line after one.
func isComment(text []byte) bool {
	wholeLine := text[len(text)-1] == '\n'
	return wholeLine && (text[0] == ':' || len(bytes.TrimSpace(text)) == 0)
}

func (h *Hider) takeEvent(event []byte) {
	data, isData := bytes.CutPrefix(event, []byte(dataField))
	if h.long || !isData {
		h.pass(event)
		return
	}
	choice := gjson.GetBytes(data, "choices.0")
	counts := gjson.GetBytes(data, "usage")
	switch {
	case !choice.Exists() && counts.IsObject():
		h.finish = withTimings(h.finish, gjson.GetBytes(data, "timings").Raw)
		h.pass(nil)
	case choice.Get("finish_reason").Type == gjson.String:
		h.pass(nil)
		h.finish = append(h.finish, withoutZeros(event, counts)...)
	default:
		h.pass(withoutZeros(event, counts))
	}
}

// pass makes text ready for the client, after any event that was kept back.
func (h *Hider) pass(text []byte) {
	h.ready.Write(h.finish)
	h.finish = h.finish[:0]
	h.ready.Write(text)
}

// withoutZeros removes the usage of zero tokens that Ollama, once asked, puts in each event of a completion.
func withoutZeros(event []byte, counts gjson.Result) []byte {
	if !counts.IsObject() || counts.Get("total_tokens").Raw != "0" {
		return event
	}
	return bytes.Replace(event, []byte(`,"usage":`+counts.Raw), nil, 1)
}

// withTimings adds llama.cpp's timings, if there are any, as an event's last field.
func withTimings(event []byte, timings string) []byte {
	end := bytes.LastIndexByte(event, '}')
	if timings == "" || end < 0 {
		return event
	}
	return slices.Insert(event, end, []byte(`,"timings":`+timings)...)
}
