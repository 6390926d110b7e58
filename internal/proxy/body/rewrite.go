package body

import (
	"io"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

// Rewrite replaces a complete body with what write writes, which is expected to be up
// to extra bytes longer. Both forms are on the account while both are in memory.
func (b *Body) Rewrite(extra int, write func(io.Writer) error) error {
	next := accountedBuffer{account: b.account}
	err := next.grow(int(b.size) + extra)
	if err == nil {
		err = write(&next)
	}
	if err != nil {
		b.account.Release(int64(cap(next.data)))
		return err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.account.Release(b.reserved)
	b.backing.recycle()
	b.backing = nil
	b.buf = next.data
	b.size = int64(len(next.data))
	b.reserved = int64(cap(next.data))
	return nil
}

// An accountedBuffer takes its capacity from an account before it allocates it.
type accountedBuffer struct {
	account *memory.Account
	data    []byte
}

func (a *accountedBuffer) Write(p []byte) (int, error) {
	if need := len(a.data) + len(p); need > cap(a.data) {
		if err := a.grow(need + need/4); err != nil {
			return 0, err
		}
	}
	a.data = append(a.data, p...)
	return len(p), nil
}

func (a *accountedBuffer) grow(size int) error {
	if err := a.account.Take(int64(size)); err != nil {
		return err
	}
	old := a.data
	a.data = append(make([]byte, 0, size), old...)
	a.account.Release(int64(cap(old)))
	return nil
}
