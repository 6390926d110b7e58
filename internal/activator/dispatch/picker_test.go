package dispatch

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func withAffinity(t *testing.T, maxConcurrency int, addrs ...string) *fixture {
	f := newFixture(t, maxConcurrency, addrs...)
	f.pick = byAffinity
	return f
}

func (f *fixture) sendKey(key uint64) Slot {
	f.t.Helper()
	slot, ok := f.Try(Request{Affinity: key}, f.now)
	require.True(f.t, ok)
	return slot
}

// home returns the pod of a key while the pods are idle.
func (f *fixture) home(key uint64) string {
	slot := f.sendKey(key)
	f.Release(slot, Served, f.now)
	return slot.Pod.Addr
}

const manyKeys = 4000

func TestAPodThatComesOrGoesMovesOnlyItsShare(t *testing.T) {
	three, four := withAffinity(t, 0, "a", "b", "c"), withAffinity(t, 0, "d", "c", "b", "a")
	shares := map[string]int{}
	for key := range uint64(manyKeys) {
		home := four.home(key + 1)
		if shares[home]++; home != "d" {
			require.Equal(t, home, three.home(key+1))
		}
	}
	for _, addr := range []string{"a", "b", "c", "d"} {
		assert.InEpsilon(t, manyKeys/4, shares[addr], 0.1, addr)
	}
}

// Activators of different releases run side by side, and must agree too.
func TestHomesNeverChange(t *testing.T) {
	f, homes := withAffinity(t, 0, "a", "b", "c"), ""
	for key := range uint64(16) {
		homes += f.home(key + 1)
	}
	assert.Equal(t, "abbacaababacccba", homes)
}

func TestKeysFollowTheVariantsWeights(t *testing.T) {
	f := withAffinity(t, 0, "small", "large")
	f.Pods()[1].Settings = &model.Settings{CapacityRPS: 3}
	shares := map[string]int{}
	for key := range uint64(manyKeys) {
		shares[f.home(key+1)]++
	}
	assert.InEpsilon(t, manyKeys/4, shares["small"], 0.1)
}

func TestHotKeysSpillWithinTheBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := withAffinity(t, 0, "a", "b", "c", "d")
	var open []Slot
	for range 5000 {
		if i := random.IntN(100); i < len(open) {
			f.Release(open[i], Served, f.now)
			open[i], open = open[len(open)-1], open[:len(open)-1]
		}
		slot := f.sendKey(1 + random.Uint64N(2))
		require.LessOrEqual(t, float64(slot.Pod.open-1), loadBound*float64(len(open))/4+loadSlack)
		open = append(open, slot)
	}
}

func TestAFewRequestsAtOnceStayAtHome(t *testing.T) {
	f := withAffinity(t, 0, "a", "b", "c", "d")
	home := f.home(7)
	for range 1 + loadSlack {
		assert.Equal(t, home, f.sendKey(7).Pod.Addr)
	}
}

func TestAffinityComesLast(t *testing.T) {
	for name, spoil := range map[string]func(f *fixture, home string){
		"full":     func(f *fixture, _ string) { f.sendKey(7) },
		"draining": func(f *fixture, home string) { f.SetNotice(model.Notice{DrainingVariants: []string{home}}) },
		"failing": func(f *fixture, _ string) {
			for range suspectAfter {
				f.Release(f.sendKey(7), Failed, f.now)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := withAffinity(t, 1, "a", "b", "c")
			home := f.home(7)
			spoil(f, home)
			second := f.home(7)
			assert.NotEqual(t, home, second)
			assert.Equal(t, second, f.home(7), "it keeps to one other pod")
		})
	}
}

func TestARequestWithNoKeyGoesToTheLeastLoaded(t *testing.T) {
	f := withAffinity(t, 0, "a", "b")
	assert.NotEqual(t, f.sendKey(7).Pod, f.send().Pod)
}
