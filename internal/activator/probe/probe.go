// Package probe asks a pod whether it can take requests.
package probe

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

// Timeout is how long a pod has for its answer.
const Timeout = 3 * time.Second

// A Prober makes readiness checks.
type Prober struct{ Pods *podclient.Client }

// Status returns the status of a GET of path at addr, or 0 if there is none.
func (p Prober) Status(ctx context.Context, addr, path string) int {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	call := podclient.Call{Addr: addr, Path: path}
	status, _, err := p.Pods.Fetch(ctx, call, 0)
	if err != nil && !podclient.Unreachable(err) {
		call.H2C = true // Something listens but does not speak HTTP/1, as a gRPC server.
		status, _, _ = p.Pods.Fetch(ctx, call, 0)
	}
	return status
}

// Check reports whether a pod answers at all, and whether it has finished loading.
func (p Prober) Check(ctx context.Context, addr string, s *model.Settings) (up, ready bool) {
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
