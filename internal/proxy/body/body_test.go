package body

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

// newBody returns a body of n bytes, whose length is declared or not.
func newBody(t *testing.T, budget *memory.Budget, maxBody int64, n int, declared bool) *Body {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", n)))
	if !declared {
		r.ContentLength = -1
	}
	return New(httptest.NewRecorder(), r, budget.Open(t.Context(), nil, time.Now()), Limits{MaxBody: maxBody})
}

func TestLimitIsExactWhetherOrNotTheLengthIsDeclared(t *testing.T) {
	budget := memory.NewBudget(1 << 20)
	for _, declared := range []bool{true, false} {
		fits, over := newBody(t, budget, 100_000, 100_000, declared), newBody(t, budget, 100_000, 100_001, declared)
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
	b := newBody(t, memory.NewBudget(1000), 1000, 5000, false)
	defer b.Close()
	_, err := b.All()
	require.ErrorIs(t, err, ErrTooLarge)
	reader, _ := b.Open()
	n, err := io.Copy(io.Discard, reader)
	require.NoError(t, err)
	assert.EqualValues(t, 5000, n)
}

func TestBodyTakesAboutWhatHasArrived(t *testing.T) {
	budget := memory.NewBudget(256 << 20)
	b := newBody(t, budget, 100<<20, 32<<20, true)
	defer b.Close()
	for _, arrived := range []int{1, 100_000, 4<<20 + 1} {
		_, err := b.Peek(arrived)
		require.NoError(t, err)
		assert.LessOrEqual(t, budget.Used(), int64(max(2*arrived, 2<<10)))
	}
}
