package admin

import (
	"encoding/json"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
)

const maxOrderBytes = 4 << 10

// order takes an order of "rouse wake" or "rouse sleep".
func (a *Handler) order(w http.ResponseWriter, r *http.Request) {
	// A browser marks every POST with Origin, and sends JSON to another origin only
	// after a preflight, which this port never grants. Rouse's own page gives no orders.
	if !isFromThisMachine(r) || r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil {
		http.Error(w, "orders are taken only from this machine, at localhost, and from no web page", http.StatusForbidden)
		return
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "want Content-Type: application/json", http.StatusUnsupportedMediaType)
		return
	}
	var o status.Order
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&o); err != nil {
		http.Error(w, "cannot read the order: "+err.Error(), http.StatusBadRequest)
		return
	}
	var orders model.Orders
	switch {
	case o.Sleep && o.WakeUntil.IsZero() && o.WakeReplicas == 0:
		orders.SleptAt = time.Now()
	case !o.Sleep && !o.WakeUntil.IsZero() && o.WakeReplicas >= 0:
		orders.WakeUntil, orders.WakeReplicas = o.WakeUntil, max(o.WakeReplicas, 1)
	default:
		http.Error(w, "want either sleep, or wakeUntil and perhaps wakeReplicas", http.StatusBadRequest)
		return
	}
	if err := a.SetOrders(model.Ref{Namespace: o.Namespace, Name: o.Name}, orders); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// private keeps the output of commands from a web page, where the user has kept it from other machines.
func (a *Handler) private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.Loopback && mayBeRebound(r) {
			http.Error(w, "call this port as localhost, or by its IP address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isFromThisMachine is false for a request that a proxy on this machine says it has passed on.
func isFromThisMachine(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	proxied := r.Header["X-Forwarded-For"] != nil || r.Header["Forwarded"] != nil || r.Header["X-Real-Ip"] != nil
	return peer.Addr().IsLoopback() && !proxied && !mayBeRebound(r)
}

// mayBeRebound reports whether a request came by a name in the DNS. The owner of a
// web page can point its name at this machine, and is then of the same origin.
func mayBeRebound(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err != nil && !strings.EqualFold(host, "localhost")
}
