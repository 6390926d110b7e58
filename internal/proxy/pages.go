package proxy

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file keeps web pages from the models on the machine of the person who visits
// them. A browser sends a POST or opens a WebSocket without asking, and withholds only
// the answer. By then the request has run, and may have evicted a model.

var (
	errForeignOrigin = errors.New("the request is from another site's page")
	errForeignHost   = errors.New("the request is for a name that is not this machine's")
)

// localNames are those by which containers, and the machine itself, call its loopback.
var localNames = []string{"localhost", "host.docker.internal", "host.containers.internal"}

func (x *exchange) refusePages() error {
	switch {
	case !x.RefusePages || slices.Contains(x.CORSOrigins, "*"):
		return nil
	case x.isCrossSite() && !x.granted():
		return errForeignOrigin
	// A page's owner can point its name at this machine, which makes it of the same
	// origin. It then still lacks a key.
	case x.Loopback && x.Keys == nil && !x.isOwnHost(model.PlainHost(x.r.Host)):
		return errForeignHost
	}
	return nil
}

func (x *exchange) isCrossSite() bool {
	origin := x.r.Header.Get("Origin")
	site := x.r.Header.Get("Sec-Fetch-Site")
	if origin == "" || site == "same-origin" { // An image, a frame or a link has no Origin.
		return site == "cross-site" || site == "same-site"
	}
	scheme, host, ok := strings.Cut(origin, "://")
	// Desktop applications and extensions have schemes of their own, which no page can claim.
	isWebPage := !ok || scheme == "http" || scheme == "https"
	return isWebPage && !strings.EqualFold(host, x.r.Host)
}

// isOwnHost reports whether a host leads here for certain, or has been named by the user.
func (x *exchange) isOwnHost(host string) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err == nil || host == "" || slices.Contains(localNames, host) || strings.HasSuffix(host, ".localhost") {
		return true
	}
	for _, origin := range x.CORSOrigins {
		if u, err := url.Parse(origin); err == nil && u.Hostname() == host {
			return true
		}
	}
	for m := range x.Catalog.Table().Models() {
		if slices.ContainsFunc(m.Settings.Hosts, func(own string) bool { return namesHost(own, host) }) {
			return true
		}
	}
	return false
}

// namesHost is false of "*", which anyone's host matches.
func namesHost(pattern, host string) bool {
	domain, wild := strings.CutPrefix(pattern, "*.")
	return pattern == host || wild && strings.HasSuffix(host, "."+domain)
}
