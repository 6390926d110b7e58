package upstream

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// H2CWindow is how much of an answer a pod may send over HTTP/2 before Rouse has read it.
const H2CWindow = 64 << 10

func (c *Client) newH2C() *http.Transport {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			conn, err := c.dial(ctx, addr)
			if err != nil {
				return nil, err
			}
			return &sharedConn{Conn: conn}, nil
		},
		Protocols:              &protocols,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: H2CWindow},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdlePerPod,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// doH2C sends a request over cleartext HTTP/2. net/http itself retries a stream that
// the pod refused without starting it.
func (c *Client) doH2C(ctx context.Context, req *Request) (Response, error) {
	var (
		used      *sharedConn
		reused    bool
		wrote     atomic.Bool
		informing sync.Mutex // Guards informer.
		informer  = req.Informed
	)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			used, _ = info.Conn.(*sharedConn)
			reused = info.Reused
		},
		WroteHeaderField: func(string, []string) { wrote.Store(true) },
		Got1xxResponse: func(status int, h textproto.MIMEHeader) error {
			informing.Lock()
			defer informing.Unlock()
			if informer != nil {
				informer.Inform(status, http.Header(h))
			}
			return nil
		},
	})
	resp, err := c.h2c.RoundTrip(req.standard().WithContext(ctx)) //nolint:bodyclose // The caller does.
	informing.Lock()
	informer = nil
	informing.Unlock()

	// Retry only if the connection broke. An invalid request also fails with nothing written.
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrUnreachable) && used != nil && used.broken.Load() && !wrote.Load() {
		err = unsent(err, reused)
	}
	return Response{Response: resp}, err
}

func (req *Request) standard() *http.Request {
	path, query, hasQuery := strings.Cut(req.Target, "?")
	out := &http.Request{
		Method: req.Method, Host: req.Host, Header: req.Header.Clone(), Trailer: req.Trailer, GetBody: req.Body.Reopen,
		URL: &url.URL{Scheme: "http", Host: req.Addr, Opaque: path, RawQuery: query, ForceQuery: hasQuery},
	}
	if strings.HasPrefix(path, "//") { // As Opaque, this would be taken for a host.
		out.URL.Opaque, out.URL.RawPath = "", path
		out.URL.Path, _ = url.PathUnescape(path)
	}
	if out.Header["User-Agent"] == nil {
		out.Header["User-Agent"] = []string{""} // Or Go would name itself.
	}
	if out.Body, out.ContentLength = req.Body.Open(); len(req.Trailer) > 0 {
		out.ContentLength = -1
	} else if out.ContentLength == 0 {
		out.Body = nil
	}
	return out
}

// A sharedConn carries many requests, and notes whether it has failed.
type sharedConn struct {
	net.Conn
	broken atomic.Bool
	in     io.Reader // Nil until the pod's settings have been read.
}

func (c *sharedConn) Read(p []byte) (int, error) {
	if c.in == nil {
		settings, err := readSettings(c.Conn)
		if err != nil {
			return c.record(0, err)
		}
		c.in = io.MultiReader(bytes.NewReader(settings), c.Conn)
	}
	return c.record(c.in.Read(p))
}

func (c *sharedConn) Write(p []byte) (int, error) { return c.record(c.Conn.Write(p)) }

func (c *sharedConn) record(n int, err error) (int, error) {
	if err != nil {
		c.broken.Store(true)
	}
	return n, err
}

// readSettings reads a server's first frame, and lowers the frame size that it
// offers. net/http gives each upload a buffer of that size, up to 512 KiB, and has
// no option to limit it.
func readSettings(conn io.Reader) ([]byte, error) {
	const header, setting, settingsType, maxFrameSizeID, frameSize = 9, 6, 4, 5, 16 << 10
	frame := make([]byte, header)
	if _, err := io.ReadFull(conn, frame); err != nil || frame[0] != 0 || frame[3] != settingsType {
		return frame, err // It is not HTTP/2, as the transport will find.
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint16(frame[1:]))...)
	_, err := io.ReadFull(conn, frame[header:])
	for s := range slices.Chunk(frame[header:], setting) {
		if len(s) == setting && binary.BigEndian.Uint16(s) == maxFrameSizeID {
			binary.BigEndian.PutUint32(s[2:], frameSize)
		}
	}
	return frame, err
}
