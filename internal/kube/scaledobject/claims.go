package scaledobject

import (
	"net"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Claims are the hosts in a scalerAddress that mean one install.
type Claims []string

// Match reports whether a scalerAddress leads to the install.
func (cs Claims) Match(address string) bool {
	host, _ := SplitAddress(address)
	return slices.ContainsFunc(cs, func(claim string) bool {
		return host == claim || strings.HasPrefix(host, claim+".")
	})
}

// Own reports whether a trigger is the install's.
func (cs Claims) Own(t Trigger) bool { return t.IsExternal() && cs.Match(t.Metadata[model.AddressKey]) }

// SplitAddress returns the parts of a scalerAddress. The port may be empty.
func SplitAddress(address string) (host, port string) {
	if _, rest, ok := strings.Cut(address, ":///"); ok { // gRPC's "dns:///host:port".
		address = rest
	}
	if host, port, err := net.SplitHostPort(address); err == nil {
		return host, port
	}
	return address, ""
}
