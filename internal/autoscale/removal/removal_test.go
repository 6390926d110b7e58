package removal

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

type (
	loads = map[string]model.PodLoad
	names = []string
)

var drained = model.PodLoad{Draining: true}

func fourPods(change func(*catalog.Status)) *catalog.Status {
	s := &catalog.Status{Replicas: 4}
	for _, name := range (names{"m-0", "m-1", "m-2", "m-3"}) {
		s.Owned, s.Pods = append(s.Owned, catalog.OwnedPod{Name: name, Ready: true}), append(s.Pods, catalog.Pod{Name: name})
	}
	if change != nil {
		change(s)
	}
	return s
}

func TestNextStepFromFourPodsToTwo(t *testing.T) {
	notReady := func(s *catalog.Status) { s.Owned[3].Ready = false }
	for name, tc := range map[string]struct {
		how    model.Removal
		change func(*catalog.Status)
		loads  loads
		want   Step
	}{
		"the least busy are drained, and none goes unconfirmed": {
			model.ByCost, nil, loads{"m-0": {Open: 3}, "m-1": {Open: 1}, "m-3": {Open: 2}},
			Step{Drain: names{"m-2", "m-1"}, From: 4, To: 4},
		},
		"an idle one does not wait for a busy one": {
			model.ByCost, nil, loads{"m-0": {Open: 3}, "m-1": {Open: 1, Draining: true}, "m-2": drained, "m-3": {Open: 2}},
			Step{Drain: names{"m-2", "m-1"}, Mark: names{"m-2"}, Lower: true, From: 4, To: 3},
		},
		"one that has become idle replaces one that is still busy": {
			model.ByCost, nil, loads{"m-0": {Open: 1, Draining: true}, "m-1": {Open: 2, Draining: true}, "m-2": {Open: 2}},
			Step{Drain: names{"m-3", "m-0"}, From: 4, To: 4},
		},
		"a busy pod that is not ready would go first, so all wait": {
			model.ByCost, notReady, loads{"m-0": drained, "m-3": {Open: 1, Draining: true}},
			Step{Drain: names{"m-3", "m-0"}, From: 4, To: 4},
		},
		"pods that were never made need no drain": {
			model.ByCost, func(s *catalog.Status) { s.Owned = s.Owned[:1] }, nil,
			Step{Lower: true, From: 4, To: 2},
		},
		"pods that cannot be seen are not taken for none": {model.ByCost, func(s *catalog.Status) { s.Owned = nil }, nil, Step{}},
		"a rollout is waited for":                         {model.ByCost, func(s *catalog.Status) { s.Rolling = true }, nil, Step{}},
		"a lower ordinal waits for a higher": {
			model.ByOrdinal, nil, loads{"m-2": drained, "m-3": {Open: 1, Draining: true}},
			Step{Drain: names{"m-3", "m-2"}, To: 4},
		},
		"a higher ordinal does not wait for a lower": {
			model.ByOrdinal, nil, loads{"m-3": drained, "m-2": {Open: 1, Draining: true}},
			Step{Drain: names{"m-3", "m-2"}, Mark: names{"m-3"}, Lower: true, To: 3},
		},
		"ordinals with a gap are left alone": {model.ByOrdinal, func(s *catalog.Status) { s.Owned = s.Owned[1:] }, nil, Step{}},
	} {
		assert.Equal(t, tc.want, Some(tc.how, "m", fourPods(tc.change), tc.loads, 2), name)
	}
}

func TestAllPodsGoTogether(t *testing.T) {
	l := loads{"m-0": drained, "m-1": drained, "m-2": drained}
	assert.Equal(t, Step{Drain: names{"m-0", "m-1", "m-2", "m-3"}}, All(fourPods(nil), l, false))
	assert.True(t, All(fourPods(nil), l, true).Lower)
	l["m-3"] = drained
	assert.True(t, All(fourPods(nil), l, false).Lower)
}
