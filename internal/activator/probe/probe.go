// Package probe asks a pod whether it can take requests.
package probe

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// UserAgent marks the calls that Rouse makes for itself.
const UserAgent = "rouse-probe"

const (
	timeout   = 3 * time.Second
	maxAnswer = 64 << 10
)

// A Prober makes readiness checks. It keeps no connection open between them.
type Prober struct {
	dial func(ctx context.Context, network, addr string) (net.Conn, error)
	h2c  *http.Transport
}

// New returns a prober that connects with dial.
func New(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *Prober {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	return &Prober{dial, &http.Transport{DialContext: dial, DisableKeepAlives: true, Protocols: &h2c}}
}

// Status returns the status of a GET of path at addr, or 0 if there is none.
func (p *Prober) Status(ctx context.Context, addr, path string) int {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return 0
	}
	req.Header.Set("User-Agent", UserAgent)
	req.Close = true

	conn, err := p.dial(ctx, "tcp", addr)
	if err != nil {
		return 0
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = req.Write(conn) // The read fails too.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), req)
	if err != nil {
		// Something listens but does not speak HTTP/1, as a gRPC server.
		if resp, err = p.h2c.RoundTrip(req); err != nil {
			return 0
		}
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

// Check reports whether a pod answers at all, and whether it has finished loading.
func (p *Prober) Check(ctx context.Context, addr string, s *model.Settings) (up, ready bool) {
	status := p.Status(ctx, addr, s.ReadinessPath)
	return status > 0, Passes(status, s)
}

// notYet are the statuses below 500 by which a server says "not now". Triton
// answers 400 while it loads.
var notYet = []int{
	http.StatusBadRequest, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked,
	http.StatusFailedDependency, http.StatusTooEarly, http.StatusTooManyRequests,
}

// Passes reports whether status shows a server that has finished loading. One
// that does not know the path, or wants a key, has. Unless the user chose the
// path, the server may not mean it as a check, so any answer below 500 will do.
func Passes(status int, s *model.Settings) bool {
	return status > 0 && status < http.StatusInternalServerError && (!s.EarlyRelease || !slices.Contains(notYet, status))
}

// Succeeds reports whether status is a plain yes, which may be trusted ahead of the kubelet.
func Succeeds(status int) bool { return status > 0 && status < http.StatusMultipleChoices }
