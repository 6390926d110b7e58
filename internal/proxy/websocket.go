package proxy

import (
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// This file follows the frames in a tunnel, without reading what they carry. That
// tells when a WebSocket last had a message, and where a close frame can be put in.

// The close frames with the status 1001, "going away". One for a server must be masked, here with zeros.
var (
	closeForClient = []byte{0x88, 0x02, 0x03, 0xe9}
	closeForServer = []byte{0x88, 0x82, 0, 0, 0, 0, 0x03, 0xe9}
)

// A frameWriter is one direction of a WebSocket.
type frameWriter struct {
	to io.Writer
	// lastData is when either direction last had part of a message, in Unix nanoseconds.
	// Pings are none, as many libraries send them for as long as a socket is open.
	lastData *atomic.Int64

	mu      sync.Mutex
	header  []byte // What has passed of the present frame's, until it is whole.
	payload uint64 // What is left of the frame after that.
	control bool
	closed  bool
}

func (w *frameWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return len(p), nil // Nothing may follow a close frame.
	}
	if w.follow(p) {
		w.lastData.Store(time.Now().UnixNano())
	}
	return w.to.Write(p)
}

// follow moves on by p, and reports whether that has any part of a message.
func (w *frameWriter) follow(p []byte) (data bool) {
	for len(p) > 0 {
		if w.payload > 0 {
			n := min(w.payload, uint64(len(p)))
			w.payload -= n
			p = p[n:]
		} else {
			w.addToHeader(p[0])
			p = p[1:]
		}
		data = data || !w.control
	}
	return data
}

func (w *frameWriter) addToHeader(b byte) {
	const controlBit = 0x08
	if len(w.header) == 0 {
		w.control = b&controlBit != 0
	}
	w.header = append(w.header, b)
	if length, whole := payloadLength(w.header); whole {
		w.payload = length
		w.header = w.header[:0]
	}
}

// payloadLength reads a frame's header, if that is whole. See RFC 6455, section 5.2.
func payloadLength(header []byte) (length uint64, whole bool) {
	const maskBit, in16Bits, in64Bits = 0x80, 126, 127
	if len(header) < 2 {
		return 0, false
	}
	size := 2
	if header[1]&maskBit != 0 {
		size += 4
	}
	short := header[1] &^ maskBit
	switch {
	case short == in16Bits && len(header) == size+2:
		return uint64(binary.BigEndian.Uint16(header[2:])), true
	case short == in64Bits && len(header) == size+8:
		return binary.BigEndian.Uint64(header[2:]), true
	}
	return uint64(short), short < in16Bits && len(header) == size
}

// closeWith sends a close frame, unless that would land within another frame.
func (w *frameWriter) closeWith(frame []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.payload == 0 && len(w.header) == 0 && !w.closed {
		w.closed = true
		_, _ = w.to.Write(frame) // The tunnel is about to be cut in any case.
	}
}
