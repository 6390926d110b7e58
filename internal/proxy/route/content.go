package route

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

// A BodyError says why a body cannot be searched for a model.
type BodyError struct {
	Err error
	// Foreign is set for a body that never claimed to be JSON or a form.
	Foreign bool
}

func (e *BodyError) Error() string { return e.Err.Error() }

type format int

const (
	jsonFormat format = iota
	formFormat
	grpcFormat
)

// content is a body with its codings undone, and the fields found in it.
type content struct {
	data    []byte
	format  format
	fields  fields
	codings []coding   // Outermost first.
	decoded *body.Body // Holds data, unless that is the body as it was sent.
}

// open reads and searches the request's body, if its start shows that it may
// name a model. The caller must call close.
func (r *Request) open() (c content, err error) {
	header := r.http.Header
	codings, err := contentCodings(header["Content-Encoding"])
	if err != nil {
		return c, &BodyError{Err: err}
	}
	kind := header.Get("Content-Type")
	boundary, grpc, typedJSON := formBoundary(kind), IsGRPC(r.http), strings.HasPrefix(kind, "application/json")
	wrapped := grpc || len(codings) > 0 || boundary != ""
	if (wrapped || typedJSON) && r.body.Oversized() {
		return c, body.ErrTooLarge // Fail before a read sends "100 Continue".
	}
	start, err := r.body.Peek(1)
	if err == nil && len(start) > 0 && strings.IndexByte(" \t\r\n\x00\xef\xfe\xff", start[0]) >= 0 {
		start, err = r.body.Peek(sniffLength)
	}
	if err != nil || len(start) == 0 {
		return c, err
	}
	if !wrapped && !mayBeJSON(start) {
		return c, &BodyError{Err: errNotObject, Foreign: !typedJSON}
	}

	if c.data, err = r.body.All(); err != nil {
		return c, err
	}
	for _, coding := range codings {
		if err := c.decode(coding, r.body); err != nil {
			return c, err
		}
	}
	switch {
	case grpc:
		c.format = grpcFormat
		c.fields, err = scanGRPC(c.data)
	case boundary != "" && (!mayBeJSON(c.data) || bytes.HasPrefix(bytes.TrimSpace(c.data), []byte("--"))):
		c.format = formFormat
		c.fields, err = scanMultipart(c.data, boundary)
	default:
		if charset, ok := wideCharset(c.data); ok && mayBeJSON(c.data) {
			if err := c.decode(charset, r.body); err != nil {
				return c, err
			}
		}
		err = c.scanJSON(r.API == Ollama)
	}
	if err != nil {
		return c, &BodyError{Err: err}
	}
	return c, nil
}

func formBoundary(contentType string) string {
	if len(contentType) < len("multipart/") || !strings.EqualFold(contentType[:len("multipart/")], "multipart/") {
		return ""
	}
	if _, params, err := mime.ParseMediaType(contentType); err == nil {
		return params["boundary"]
	}
	// Clients often fail to quote a boundary that needs it.
	_, boundary, _ := strings.Cut(contentType, "boundary=")
	boundary, _, _ = strings.Cut(boundary, ";")
	return strings.TrimSpace(boundary)
}

func (c *content) scanJSON(ollama bool) (err error) {
	c.fields, err = scanJSON(c.data, len(c.data)-len(bytes.TrimPrefix(c.data, []byte(byteOrderMark))))
	// Ollama's command line sends an empty model beside the name.
	if value := c.fields.model.of(c.data); ollama && (len(value) == 0 || string(value) == `""` || string(value) == "null") {
		c.fields.model = c.fields.name
	}
	return err
}

// decode removes one coding. The decoder and its result go on the request's account.
func (c *content) decode(coding coding, sent *body.Body) error {
	d := &decoder{account: sent.Account()}
	defer d.close()
	err := d.open(coding, c.data)
	if err == nil {
		decoded := sent.Derive(d)
		c.data, err = decoded.All()
		c.close()
		c.decoded, c.codings = decoded, append(c.codings, coding)
	}
	if err != nil && !errors.Is(err, body.ErrTooLarge) && !errors.Is(err, memory.ErrNoRoom) && d.account.Err() == nil {
		return &BodyError{Err: fmt.Errorf("it does not decode as its Content-Encoding says: %w", err)}
	}
	return err
}

func (c *content) close() {
	if c.decoded != nil {
		c.decoded.Close()
	}
}

// model returns the name in the body, or "".
func (c *content) model() (string, error) {
	value := c.fields.model.of(c.data)
	// No valid name is this long, even escaped. Truncate it to a length that still matches no model.
	if limit := 8 * model.MaxNameLength; len(value) > limit && (c.format != jsonFormat || value[0] == '"') {
		return string(value[:limit]), nil
	}
	switch c.format {
	case formFormat:
		return string(value), nil
	case grpcFormat:
		name, _ := protowire.ConsumeString(value)
		return name, nil
	default:
		name, err := decodeString(value)
		if err != nil {
			return "", &BodyError{Err: err}
		}
		return name, nil
	}
}

func (c *content) stream() bool {
	return bytes.EqualFold(c.fields.stream.of(c.data), []byte("true"))
}
