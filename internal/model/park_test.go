package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParkThatCouldNotWorkIsAnError(t *testing.T) {
	defaults := StandardDefaults
	defaults.Pools = Pools{{Name: "main", GPUs: 2 * OneGPU}}
	type values = map[string]string
	for want, tc := range map[string]struct {
		values values
		target Target
	}{
		"has no effect without pool": {values: values{"park": "vllm"}},
		"has no effect without park": {values: values{"pool": "main", "parkedGPUs": "0.1"}},
		"want vllm or ollama":        {values: values{"pool": "main", "park": "sglang"}},
		"must be less than the 0.5":  {values: values{"pool": "main", "park": "vllm", "gpus": "0.5", "parkedGPUs": "0.5"}},
		"with via: service":          {values: values{"pool": "main", "park": "vllm", "via": "service"}},
		"minReplicaCount of 2":       {values{"pool": "main", "park": "vllm"}, Target{MinReplicaCount: 2, IdleReplicaCount: new(0)}},
	} {
		_, err := Parse(tc.values, tc.target, defaults)
		assert.ErrorContains(t, err, want)
	}
	s, err := Parse(values{"pool": "main", "park": "ollama", "parkedGPUs": "0"}, Target{}, defaults)
	require.NoError(t, err)
	assert.Equal(t, ParkOllama, s.Park)
}

func TestMaxParkedInAFlag(t *testing.T) {
	pools, err := Pools{}.With("a=1,b=1:maxParked=7@lab+staging,c=2:maxParked=0")
	require.NoError(t, err)
	assert.Equal(t, Pools{
		{Name: "a", GPUs: OneGPU, MaxParked: 4}, {Name: "b", GPUs: OneGPU, MaxParked: 7, Namespaces: []string{"lab", "staging"}}, {Name: "c", GPUs: 2 * OneGPU},
	}, pools)
	for text, want := range map[string]string{"a=1:parked=2": "name=gpus:maxParked=n", "a=1:maxParked=-1": "whole number", "a=1:maxParked=": "whole number"} {
		_, err := ParsePool(text)
		assert.ErrorContains(t, err, want, text)
	}
}
