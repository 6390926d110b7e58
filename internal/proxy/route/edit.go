package route

import (
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// An edit puts text in place of a span of a body's content.
type edit struct {
	span
	text []byte
}

// editBody makes the edit that choose returns, and leaves the rest of the body as it
// was sent. It searches again, so that a held request keeps no decoded copy.
func (r *Request) editBody(choose func(*content) edit) error {
	c, err := r.open()
	defer c.close()
	if err != nil {
		return err
	}
	if len(c.codings) > 0 {
		// An encoder takes megabytes, so only one runs at a time.
		endTurn, err := r.body.Account().TakeTurn()
		if err != nil {
			return err
		}
		defer endTurn()
	}
	e := choose(&c)
	return r.body.Rewrite(len(e.text), func(w io.Writer) error {
		return encode(w, c.codings, c.edited(e))
	})
}

// edited returns the content after an edit, in pieces.
func (c *content) edited(e edit) [][]byte {
	before, after := c.data[:e.start], c.data[e.end:]
	if c.format != grpcFormat {
		return [][]byte{before, e.text, after}
	}
	length := len(before) + len(e.text) + len(after) - grpcPrefix
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(length))
	return [][]byte{prefix, before[grpcPrefix:], e.text, after}
}

// encode writes pieces through codings, which come outermost first.
func encode(w io.Writer, codings []coding, pieces [][]byte) error {
	var encoders []io.Closer
	for _, coding := range codings {
		encoder := coding.encode(w)
		encoders = append(encoders, encoder)
		w = encoder
	}
	for _, piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	for _, encoder := range slices.Backward(encoders) {
		if err := encoder.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) renameInBody(name string) error {
	return r.editBody(func(c *content) edit {
		switch c.format {
		case jsonFormat:
			return edit{c.fields.model, encodeString(name)}
		case grpcFormat:
			return edit{c.fields.model, protowire.AppendString(nil, name)}
		default:
			return edit{c.fields.model, []byte(name)}
		}
	})
}
