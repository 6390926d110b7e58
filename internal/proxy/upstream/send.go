package upstream

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// A write of up to minSocketBuffer bytes to an idle socket never blocks.
	minSocketBuffer = 4 << 10
	// inlineWriteTimeout is how long a larger write may block before it moves to a
	// goroutine. The response must then be read too, since a pod may respond or echo
	// before it has read the whole request.
	inlineWriteTimeout = 10 * time.Millisecond
	// A body over largeBody bytes is freed while the pod works on it, once no retry
	// can need it. The pod may have closed the connection while the request was on its
	// way. closeRaceWindow is how long to wait for such a close, and is far more than
	// a round trip within a cluster.
	largeBody       = 4 << 10
	closeRaceWindow = 100 * time.Millisecond
)

var headBuffers = sync.Pool{New: func() any { return new([]byte) }}

// validate rejects what HTTP/2 can carry, and would change the meaning of an
// HTTP/1 request line.
func (req *Request) validate() error {
	if !httpguts.ValidHeaderFieldName(req.Method) || !httpguts.ValidHostHeader(req.Host) {
		return errors.New("the method or the host cannot be written in HTTP/1")
	}
	return nil
}

// send writes a request whose body is in memory, as nearly all are, in one system
// call. A goroutine writes any other, and the rest of a write that blocks.
func (c *call) send(req *Request) error {
	data, whole := req.Body.Whole()
	if !whole || len(req.Trailer) > 0 {
		body, length := req.Body.Open()
		if len(req.Trailer) > 0 {
			length = -1
		}
		c.upload(req.appendHead(nil, length), body, length, req.Trailer)
		return nil
	}

	head := headBuffers.Get().(*[]byte)
	defer headBuffers.Put(head)
	*head = req.appendHead((*head)[:0], int64(len(data)))
	large := len(*head)+len(data) > minSocketBuffer
	if large {
		_ = c.conn.SetWriteDeadline(time.Now().Add(inlineWriteTimeout))
	}
	n, err := c.conn.writeBoth(*head, data)
	if large {
		_ = c.conn.SetWriteDeadline(time.Time{})
	}
	switch {
	case err == nil && len(data) > largeBody && c.awaitDelivery(c.conn.written.Load()-int64(n)):
		req.Body.Drop()
	case errors.Is(err, os.ErrDeadlineExceeded):
		body, length := req.Body.Open()
		done, _ := io.CopyN(io.Discard, body, int64(max(n-len(*head), 0))) // It is in memory.
		c.upload(slices.Clone((*head)[min(n, len(*head)):]), body, length-done, nil)
		return nil
	}
	return err
}

// awaitDelivery reports whether the request that starts at offset will need no
// retry: the pod has acknowledged part of it, or the connection has stayed open and
// silent for closeRaceWindow.
func (c *call) awaitDelivery(offset int64) bool {
	if n, ok := c.conn.Acknowledged(); ok && n > offset {
		return true
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(closeRaceWindow))
	_, err := c.conn.reader.Peek(1)
	_ = c.conn.SetReadDeadline(time.Time{})
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// upload sends a head and then a body, in chunks if its length is negative.
func (c *call) upload(head []byte, body io.ReadCloser, length int64, trailer http.Header) {
	c.uploaded = make(chan error, 1)
	go func() {
		source := &errorRecorder{Reader: body}
		err := writeAll(c.conn, head, source, length, trailer)
		if source.err != nil {
			c.conn.close() // Otherwise the pod and Rouse would each wait for the other.
		}
		c.uploaded <- err
	}()
}

func writeAll(w io.Writer, head []byte, body io.Reader, length int64, trailer http.Header) error {
	if _, err := w.Write(head); err != nil {
		return err
	}
	if length >= 0 {
		_, err := io.Copy(w, body)
		return err
	}
	buffer := bufio.NewWriter(w)
	chunks := httputil.NewChunkedWriter(buffer)
	if _, err := io.Copy(flushWriter{chunks, buffer}, body); err != nil {
		return err
	}
	_ = chunks.Close() // A bufio.Writer returns any earlier error from Flush.
	_ = trailer.Write(buffer)
	_, _ = buffer.WriteString("\r\n")
	return buffer.Flush()
}

func (req *Request) appendHead(b []byte, length int64) []byte {
	b = append(append(b, req.Method...), ' ')
	b = append(b, strings.ReplaceAll(req.Target, " ", "%20")...)
	b = appendField(append(b, " HTTP/1.1\r\n"...), "Host", cmp.Or(req.Host, req.Addr))
	for name, values := range req.Header {
		for _, value := range values {
			b = appendField(b, name, value)
		}
	}
	switch {
	case length < 0:
		b = appendField(b, "Transfer-Encoding", "chunked")
		if len(req.Trailer) > 0 {
			b = appendField(b, "Trailer", strings.Join(slices.Sorted(maps.Keys(req.Trailer)), ","))
		}
	case length > 0 || req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch:
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), length, 10), "\r\n"...)
	}
	return append(b, "\r\n"...)
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

// errorRecorder remembers its reader's failure, to tell it from the writer's.
type errorRecorder struct {
	io.Reader
	err error
}

func (b *errorRecorder) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// flushWriter sends each write on at once, as the pod may be waiting for it.
type flushWriter struct {
	io.Writer
	buffer *bufio.Writer
}

func (f flushWriter) Write(p []byte) (int, error) {
	n, _ := f.Writer.Write(p)
	return n, f.buffer.Flush()
}
