package lifecycle

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var arrow = regexp.MustCompile(`(?m)^ +(\w+ --> \w+)`)

func TestDiagramHasEveryChangeOfPhase(t *testing.T) {
	page, err := os.ReadFile("../../../ARCHITECTURE.md")
	require.NoError(t, err)
	var drawn []string
	for _, match := range arrow.FindAllStringSubmatch(string(page), -1) {
		drawn = append(drawn, match[1])
	}

	taken, reached := explore()
	assert.Len(t, reached, len(phases))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(taken)), drawn)
}

// explore tries many observations on each kind of state that can be reached from Zero.
func explore() (taken map[string]bool, reached map[Phase]bool) {
	type kind struct {
		Phase
		Cause
		failed bool
	}
	rng := rand.New(rand.NewPCG(1, 1))
	taken = map[string]bool{}
	reached = map[Phase]bool{}
	known := map[kind]bool{}
	for states := []State{{Since: time.Unix(0, 0)}}; len(states) > 0; states = states[1:] {
		s := states[0]
		for range 3000 {
			now := s.Since.Add([]time.Duration{0, time.Minute, time.Hour}[rng.IntN(3)])
			o := randomObserved(rng)
			next := Step(s, o, randomGrant(rng, s.Standing(o, now)), now)
			if next.Phase != s.Phase {
				taken[fmt.Sprint(s.Phase, " --> ", next.Phase)] = true
			}
			if k := (kind{next.Phase, next.Cause, next.BacksOff(now)}); !known[k] {
				known[k] = true
				reached[next.Phase] = true
				states = append(states, next)
			}
		}
	}
	return taken, reached
}

func randomObserved(rng *rand.Rand) Observed {
	flip := func() bool { return rng.IntN(2) == 0 }
	o := Observed{
		Running:     []int{0, 1, 1, 2}[rng.IntN(4)],
		Terminating: rng.IntN(4) / 3,
		Crashing:    flip(),
		Drain:       DrainStatus(rng.IntN(int(Drained) + 1)),
		Wanted:      flip(),
		Parkable:    flip(),
		Fixed:       flip(),
		LoadTimeout: time.Minute,
		CallTimeout: time.Minute,
	}
	if o.Running > 0 {
		o.Ready = flip()
		o.Servers = Servers{ServerState(rng.IntN(int(Failed) + 1)), flip()}
	}
	return o
}

// randomGrant is one that a pool could give.
func randomGrant(rng *rand.Rand, s Standing) Grant {
	flip := func() bool { return rng.IntN(2) == 0 }
	switch {
	case s.HasRoom, s.Found:
		return Grant{Room: true, Yield: s.Failing || flip(), Park: s.MayPark && flip()}
	case s.MayQueue && s.MayStart && flip():
		return Grant{Room: true}
	}
	return Grant{Park: s.MayPark && flip(), Queued: s.MayQueue && flip()}
}
