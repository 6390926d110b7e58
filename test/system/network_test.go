package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rouse-scaler/rouse/internal/app"
)

// memoryNetwork is a network that lives in a synctest bubble, where a real socket
// would keep the clock from moving.
type memoryNetwork struct {
	mu        sync.Mutex
	listeners map[string]*memoryListener
	ports     int
}

func newMemoryNetwork() app.Network {
	m := &memoryNetwork{listeners: map[string]*memoryListener{}}
	return app.Network{Listen: m.listen, Dial: m.dial, Resolve: func(_ context.Context, host string) ([]string, error) {
		return []string{host}, nil
	}}
}

func (m *memoryNetwork) listen(addr string) (net.Listener, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if addr == anyPort {
		m.ports++
		addr = fmt.Sprintf("127.0.0.1:%d", m.ports)
	}
	l := &memoryListener{addr: memoryAddr(addr), conns: make(chan net.Conn), closed: make(chan struct{})}
	m.listeners[addr] = l
	return l, nil
}

func (m *memoryNetwork) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	m.mu.Lock()
	l := m.listeners[addr]
	m.mu.Unlock()
	if l != nil {
		// Two pipes and a relay give the buffering that protocols count on.
		client, near := net.Pipe()
		server, far := net.Pipe()
		select {
		case l.conns <- &memoryConn{Conn: server}:
			go relay(far, near)
			go relay(near, far)
			return &memoryConn{Conn: client}, nil
		case <-l.closed:
		case <-ctx.Done():
		}
	}
	return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
	_, _ = io.Copy(io.Discard, from)
}

// memoryConn learns of a closed peer as TCP does: the first write to one succeeds, and only the
// next fails. A bare pipe fails at once, which can cost a client the answer that came before the close.
type memoryConn struct {
	net.Conn
	reset atomic.Bool
}

func (c *memoryConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, io.ErrClosedPipe) && !c.reset.Swap(true) {
		return len(p), nil
	}
	return n, err
}

func (c *memoryConn) Close() error {
	c.reset.Store(true)
	return c.Conn.Close()
}

type memoryAddr string

func (memoryAddr) Network() string  { return "tcp" }
func (a memoryAddr) String() string { return string(a) }

type memoryListener struct {
	addr   memoryAddr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *memoryListener) Addr() net.Addr { return l.addr }

func (l *memoryListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
