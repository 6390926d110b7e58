package model

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultsFollowTheTargetAndTheOperator(t *testing.T) {
	operator := Defaults{Window: time.Minute, CapacityRPS: 3, MinReplicasOnWake: 6, MaxReplicas: 9}
	s, err := ParseTrigger(map[string]string{"scalerAddress": "x:1", "enableTLS": "true"}, Target{Name: "llama", MaxReplicaCount: 4}, operator)
	require.NoError(t, err)
	assert.Equal(t, "llama", s.Model)
	assert.Equal(t, "llama", s.Service)
	assert.Equal(t, time.Minute, s.IdleTimeout)
	assert.Equal(t, 3.0, s.CapacityRPS)
	assert.Equal(t, 4, s.MaxReplicas)
	assert.Equal(t, 4, s.MinReplicasOnWake, "the object's maximum beats the operator's wake size")
}

func TestBadSettingsNameTheKeyAndTheValue(t *testing.T) {
	for _, tc := range []struct{ key, value, want string }{
		{"capacityRPS", "fast", "want a number above zero"},
		{"capacityRPS", "NaN", "want a number above zero"},
		{"capacityRPS", "Inf", "want a number above zero"},
		{"capacityRPS", "0", "want a number above zero"},
		{"capacityRps", "2", "did you mean capacityRPS?"},
		{"zzz", "2", "the keys are"},
		{"window", "1ms", "at least 100ms"},
		{"window", "1d", "want a duration"},
		{"idleTimeout", "-5", "negative"},
		{"holdTimeout", "0", "above zero"},
		{"maxHeld", "1.5", "whole number"},
		{"maxReplicas", "5", "maxReplicaCount of 4"},
		{"minReplicasOnWake", "5", "maximum of 4"},
		{"model", "a\nb", "printable"},
		{"service", "My_Service", "Kubernetes name"},
		{"pathPrefix", "/v1/chat", "overlaps /v1"},
		{"pathPrefix", "/api", "overlaps /api/"},
		{"pathPrefix", "/", "overlaps"},
		{"routes", "custom", "want paths such as"},
		{"routes", "POST /custom", "want paths such as"},
		{"routes", "/custom/*", "want paths such as"},
		{"routes", "/", "want paths such as"},
		{"routes", "/custom, /Sleep", "only Rouse's --allow-routes can open it"},
		{"pathPrefix", "/a/../v1", "plain path"},
		{"hosts", "http://app", "*.example.com"},
		{"hosts", "a.*.com", "*.example.com"},
		{"stripPrefix", "true", "without pathPrefix"},
		{"podMetric", "waiting", "without podMetricTarget"},
		{"minRatio", "1", "without follows"},
		{"cost", "-1", "zero or more"},
		{"via", "mesh", "pods or service"},
		{"affinity", "true", "none or prefix"},
		{"fallbackAfter", "5s", "without fallbackModel"},
		{"fallbackModel", "m", "this model itself"},
		{"readinessPath", "health", "starts with /"},
	} {
		t.Run(tc.key+"="+tc.value, func(t *testing.T) {
			_, err := Parse(map[string]string{tc.key: tc.value}, Target{Name: "m", MaxReplicaCount: 4}, StandardDefaults)
			var bad SettingErrors
			require.ErrorAs(t, err, &bad)
			require.Len(t, bad, 1)
			assert.Equal(t, []string{tc.key, tc.value}, []string{bad[0].Key, bad[0].Value})
			assert.ErrorContains(t, err, tc.want)
		})
	}
}

func TestGoodKeysSurviveABadOne(t *testing.T) {
	s, err := Parse(map[string]string{"model": "org/Name:Q4", "window": "soon", "maxHeld": "x"}, Target{Name: "m"}, StandardDefaults)
	assert.ErrorContains(t, err, `window: "soon"`)
	assert.ErrorContains(t, err, `maxHeld: "x"`)
	assert.Equal(t, "org/Name:Q4", s.Model)
	assert.Equal(t, 30*time.Second, s.Window)
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "0.5": 500 * time.Millisecond, "1m30s": 90 * time.Second, "0": 0} {
		got, err := ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "1m30", "NaN", "99999999999"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestSizesReadBackAsWritten(t *testing.T) {
	for text, want := range map[string]Size{"4097": 4097, "512Ki": 512 << 10, "100Mi": 100 << 20, "2Gi": 2 << 30} {
		got, err := ParseSize(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, got.String())
	}
	for _, text := range []string{"", "0", "-1Mi", "10MB", "Mi"} {
		_, err := ParseSize(text)
		assert.Error(t, err, text)
	}
}

func TestClosest(t *testing.T) {
	known := slices.Values([]string{"llama", "meta/llama:8b", "qwen", "whisper"})
	assert.Equal(t, []string{"llama", "meta/llama:8b"}, Closest("Llama", known))
	assert.Equal(t, []string{"whisper"}, Closest("wisper", known))
	assert.Empty(t, Closest("gpt-4o", known))
	assert.Empty(t, Closest("ollama-proxy", known))
	assert.Empty(t, Closest("wisdom", known))
}

func TestAffinityNeedsRouseToPickThePod(t *testing.T) {
	s, err := Parse(map[string]string{"affinity": "prefix", "via": "service"}, Target{Name: "m"}, StandardDefaults)
	require.ErrorContains(t, err, "no effect with via: service")
	assert.False(t, s.PrefixAffinity)
}
