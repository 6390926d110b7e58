package decision

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func on(device string) trait {
	return func(m *Member) { m.Parts[0].Running, m.Parts[0].Devices = 1, [][]string{{device}} }
}

func twoCards(t *testing.T) *table {
	tb := seated(t, 2)
	tb.devices = []string{"0", "1"}
	return tb
}

func TestRoomIsMadeOnOneDevice(t *testing.T) {
	for name, tc := range map[string]struct {
		table *table
		want  replicas
	}{
		"what is left of two cards does not add up": {
			twoCards(t).with("a", each(0.6), on("0"), likely(2)).with("b", each(0.6), on("1"), likely(1)).with("new", each(0.6), asking),
			replicas{"a": 1, "b": 0, "new": 1},
		},
		"a running replica is not moved to free a card": {
			twoCards(t).with("a", each(0.5), on("0"), likely(1)).with("b", each(0.5), on("1"), likely(2)).with("new", asking),
			replicas{"a": 0, "b": 1, "new": 1},
		},
		"a model whose leaving does not help stays": {
			twoCards(t).with("a", each(0.2), on("0"), likely(1)).with("b", each(0.7), on("0"), busy).
				with("c", each(0.7), on("1"), likely(2)).with("new", each(0.5), asking),
			replicas{"a": 1, "b": 1, "c": 0, "new": 1},
		},
		"a fraction that fits evicts no one": {
			twoCards(t).with("a", each(0.6), on("0")).with("b", each(0.6), on("1")).with("new", each(0.4), asking),
			replicas{"a": 1, "b": 1, "new": 1},
		},
	} {
		assert.Equal(t, tc.want, tc.table.after(10), name)
	}
}

func TestABusyModelKeepsItsDeviceUntilMaxWait(t *testing.T) {
	tb := twoCards(t).with("a", each(0.6), on("0"), busy).with("b", each(0.6), on("1"), busy).with("new", each(0.6), asking)
	assert.Equal(t, replicas{"a": 1, "b": 1, "new": 0}, tb.after(59))
	assert.Equal(t, replicas{"a": 0, "b": 1, "new": 1}, tb.after(5))
}
