package terminal

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAFeedThatIsNotReadDropsOthersLinesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		f := NewFeed(w)
		f.Quote("m", "\x1b[2J\tfirst")
		synctest.Wait()
		for range feedBytes / 100 {
			f.Quote("m", strings.Repeat("x", 100))
		}
		_, _ = f.Write([]byte("Rouse's own\n"))
		go func() {
			f.Close()
			_ = w.Close()
		}()
		text, _ := io.ReadAll(r)
		assert.Regexp(t, `^\[m\] \\x1b\[2J  first\n\[m\] x`, string(text[:100]))
		assert.Regexp(t, `\nRouse's own\nrouse: \d+ lines were dropped`, string(text[len(text)-200:]))
		assert.Less(t, len(text), feedBytes)
	})
}
