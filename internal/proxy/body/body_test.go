package body

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newBody returns a body of n bytes, whose length is declared or not.
func newBody(b *Budget, n int, declared bool) *Body {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", n)))
	if !declared {
		r.ContentLength = -1
	}
	return b.New(httptest.NewRecorder(), r)
}

func TestLimitIsExactWhetherOrNotTheLengthIsDeclared(t *testing.T) {
	budget := &Budget{MaxBody: 100_000, Total: 1 << 20}
	for _, declared := range []bool{true, false} {
		fits, over := newBody(budget, 100_000, declared), newBody(budget, 100_001, declared)
		all, err := fits.All()
		require.NoError(t, err)
		assert.Len(t, all, 100_000)
		_, err = over.All()
		assert.ErrorIs(t, err, ErrTooLarge)
		fits.Close()
		over.Close()
		assert.Zero(t, budget.Used())
	}
}

func TestBodyThatIsTooLargeToKeepCanStillBeStreamed(t *testing.T) {
	b := newBody(&Budget{MaxBody: 1000, Total: 1000}, 5000, false)
	defer b.Close()
	_, err := b.All()
	require.ErrorIs(t, err, ErrTooLarge)
	reader, _ := b.Open()
	n, err := io.Copy(io.Discard, reader)
	require.NoError(t, err)
	assert.EqualValues(t, 5000, n)
}

func TestLargeBodiesLeaveRoomForSmallOnes(t *testing.T) {
	budget := &Budget{MaxBody: 1 << 20, Total: 1 << 20}
	read := func(n int) error {
		b := newBody(budget, n, true)
		t.Cleanup(b.Close)
		_, err := b.All()
		return err
	}
	require.NoError(t, read(800<<10))
	assert.ErrorIs(t, read(128<<10), ErrNoRoom)
	assert.NoError(t, read(64<<10))
	assert.NoError(t, read(64<<10))
}
