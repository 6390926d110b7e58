package dispatch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestRequestWaitsForItsPodAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, 1, "a", "b")
	onB, ok := f.Try(Request{Pod: "b"}, f.now)
	require.True(t, ok)
	require.Equal(t, "b", onB.Pod.Addr)
	_, ok = f.Try(Request{Pod: "b"}, f.now)
	require.False(t, ok)
	f.hold("tied", Request{Pod: "b"})
	assert.Empty(t, f.released())

	onA := f.send()
	f.hold("second", Request{})
	f.hold("third", Request{})
	f.Release(onA, Served, f.now)
	assert.Equal(t, []string{"second>a"}, f.released())
	f.Release(onB, Served, f.now)
	assert.Equal(t, []string{"tied>b"}, f.released())
}

func TestRequestWhosePodGoesTakesAnother(t *testing.T) {
	for name, goes := range map[string]func(*fixture){
		"removed":  func(f *fixture) { f.list("b") },
		"draining": func(f *fixture) { f.SetNotice(model.Notice{DrainingVariants: []string{"a"}}) },
	} {
		f := newFixture(t, 1, "a", "b")
		f.send()
		f.hold("tied", Request{Pod: "a"})
		require.Empty(t, f.released())
		goes(f)
		assert.Equal(t, []string{"tied>b"}, f.released(), name)
	}
}
