package proxy

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCloseFrameIsPutOnlyBetweenFrames(t *testing.T) {
	frames := [][]byte{
		{0x81, 0x00},
		{0x89, 0x81, 1, 2, 3, 4, 'p'},
		slices.Concat([]byte{0x82, 126, 0x01, 0x00}, make([]byte, 256)),
		slices.Concat([]byte{0x02, 0x80 | 127, 0, 0, 0, 0, 0, 0, 0, 130, 1, 2, 3, 4}, make([]byte, 130)),
	}
	stream := slices.Concat(frames...)
	boundaries := []int{0}
	for _, frame := range frames {
		boundaries = append(boundaries, boundaries[len(boundaries)-1]+len(frame))
	}
	for sent := range len(stream) + 1 {
		var out bytes.Buffer
		w := frameWriter{to: &out, lastData: new(atomic.Int64)}
		for chunk := range slices.Chunk(stream[:sent], 7) {
			_, _ = w.Write(chunk)
		}
		w.closeWith(closeForClient)
		assert.Equal(t, slices.Contains(boundaries, sent), out.Len() > sent, "after %d bytes", sent)
	}
}
