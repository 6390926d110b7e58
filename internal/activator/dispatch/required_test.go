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

// Each tenant has its share, so each slot that is freed would go back to its last user.
func TestRequestForAPodThatAnotherTenantKeepsFullDoesNotStarve(t *testing.T) {
	f := newFixture(t, 1, "a", "b")
	ours, _ := f.Try(Request{Tenant: "us", Pod: "a"}, f.now)
	theirs, _ := f.Try(Request{Tenant: "them", Pod: "b"}, f.now)
	f.hold("older", Request{Tenant: "them"})
	f.hold("tied", Request{Tenant: "us", Pod: "b"})
	var order []string
	for range 2 {
		f.hold("ours", Request{Tenant: "us"})
		f.hold("theirs", Request{Tenant: "them"})
		for _, slot := range []*Slot{&ours, &theirs} {
			f.Release(*slot, Served, f.now)
			ticket, next := f.Next(f.now)
			*slot, order = next, append(order, ticket.Value)
		}
	}
	assert.Equal(t, []string{"ours", "older", "ours", "tied"}, order)
}
