package proxy

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
)

const (
	requestIDHeader = "X-Request-Id"
	maxRequestID    = 128
)

// identify gives a request and its answer an id: the client's own, if that is fit for a log.
func identify(w http.ResponseWriter, r *http.Request) string {
	id := r.Header[requestIDHeader]
	if len(id) != 1 || !isPlainID(id[0]) {
		id = []string{newRequestID()}
		r.Header[requestIDHeader] = id
	}
	w.Header()[requestIDHeader] = id
	return id[0]
}

func isPlainID(id string) bool {
	odd := func(c rune) bool {
		alphanumeric := c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
		return !alphanumeric && !strings.ContainsRune("-_.:/+=@|", c)
	}
	return id != "" && len(id) <= maxRequestID && !strings.ContainsFunc(id, odd)
}

// newRequestID need be unique, but not secret.
func newRequestID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}
