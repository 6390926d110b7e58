package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhoLearnsACapacity(t *testing.T) {
	stated := StandardDefaults
	stated.CapacityRPS = 3
	mirror := StandardDefaults
	mirror.CountOnly = true
	for name, tc := range map[string]struct {
		values   map[string]string
		defaults Defaults
		learns   bool
		rps      float64
		noTarget string // Why a target is refused.
	}{
		"no settings":           {map[string]string{}, StandardDefaults, true, 0, ""},
		"a bound":               {map[string]string{"maxConcurrency": "4"}, StandardDefaults, true, 0, ""},
		"its own capacity":      {map[string]string{"capacityRPS": "2"}, StandardDefaults, false, 2, "capacityRPS"},
		"the flag":              {map[string]string{}, stated, false, 3, "with --capacity-rps"},
		"the flag, and a bound": {map[string]string{"maxConcurrency": "4"}, stated, false, 0, "with --capacity-rps"},
		"a mirror":              {map[string]string{}, mirror, false, 1, "with --mirror"},
		"a plain service":       {map[string]string{"hosts": "a.example"}, StandardDefaults, false, 1, "plain service"},
	} {
		s, err := Parse(tc.values, Target{Name: "m"}, tc.defaults)
		require.NoError(t, err, name)
		assert.Equal(t, tc.learns, s.Learns, name)
		assert.Equal(t, tc.rps, s.CapacityRPS, name)

		tc.values["targetTPOT"] = "50ms"
		if _, err = Parse(tc.values, Target{Name: "m"}, tc.defaults); tc.learns {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, tc.noTarget, name)
		}
	}
}

func TestTargetNeedsAUnit(t *testing.T) {
	for _, text := range []string{"50", "0s", "-1s", "soon"} {
		_, err := Parse(map[string]string{"targetTTFT": text}, Target{Name: "m"}, StandardDefaults)
		assert.ErrorContains(t, err, "want a time with its unit", text)
	}
}
