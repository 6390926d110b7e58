//go:build long

package soak

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"net/http"
	"sync/atomic"
)

// A record is what the client and the pods know of one request.
type record struct {
	plan
	digest  [sha256.Size]byte // Of what was sent.
	arrived func()            // For inHeaderWait: has the client leave.

	runs atomic.Int32
	// Written by the client alone, and read once all clients are done.
	held, beaten bool
}

// answer returns the pieces of the one right answer, which fits no other request.
func (r *record) answer() [][]byte {
	if r.events == 0 {
		return [][]byte{fmt.Appendf(nil, `{"id":%d,"digest":"%x"}`, r.id, r.digest)}
	}
	events := make([][]byte, r.events)
	for i := range events {
		events[i] = fmt.Appendf(nil, "data: {\"id\":%d,\"event\":%d,\"digest\":\"%x\"}\n\n", r.id, i, r.digest)
	}
	return events
}

// A digest sums up where a request went and all that must reach the pod as it
// was sent. The body is written to it.
type digest struct{ hash.Hash }

func newDigest(model, uri string, header http.Header) digest {
	d := digest{sha256.New()}
	_, _ = fmt.Fprintln(d, model, uri, header["Content-Type"], header["Content-Encoding"])
	return d
}

func (d digest) sum() [sha256.Size]byte { return [sha256.Size]byte(d.Sum(nil)) }
