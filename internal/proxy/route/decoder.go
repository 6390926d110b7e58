package route

import (
	"io"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

const (
	cheapOutput = 1 << 20
	// decoderState is what gzip takes. A large window is not on the account: there
	// is only one at a time, and it would make a small request look like the largest.
	decoderState = 64 << 10
)

// A decoder reads a body with one coding undone. A tiny body can ask for a large
// window or a huge output, so decoders with either take turns.
type decoder struct {
	account *memory.Account
	reader  io.ReadCloser
	state   int64
	output  int
	endTurn func() // Nil unless it has the turn.
}

func (d *decoder) open(c coding, data []byte) (err error) {
	if c.largeWindow {
		if d.endTurn, err = d.account.TakeTurn(); err != nil {
			return err
		}
	}
	if err := d.account.Take(decoderState); err != nil {
		return err
	}
	d.state = decoderState
	reader, err := c.decode(data)
	if err == nil {
		d.reader = reader
	}
	return err
}

func (d *decoder) Read(p []byte) (_ int, err error) {
	if err = d.account.Err(); err == nil && d.output >= cheapOutput && d.endTurn == nil {
		d.endTurn, err = d.account.TakeTurn()
	}
	if err != nil {
		return 0, err
	}
	n, err := d.reader.Read(p)
	d.output += n
	return n, err
}

func (d *decoder) close() {
	if d.reader != nil {
		_ = d.reader.Close()
	}
	d.account.Release(d.state)
	if d.endTurn != nil {
		d.endTurn()
	}
}
