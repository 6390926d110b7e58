package lifecycle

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
		want   removalStep
	}{
		"the least busy are drained, and none goes unconfirmed": {
			model.ByCost, nil, loads{"m-0": {Open: 3}, "m-1": {Open: 1}, "m-3": {Open: 2}},
			removalStep{drain: names{"m-2", "m-1"}, from: 4, to: 4},
		},
		"an idle one does not wait for a busy one": {
			model.ByCost, nil, loads{"m-0": {Open: 3}, "m-1": {Open: 1, Draining: true}, "m-2": drained, "m-3": {Open: 2}},
			removalStep{drain: names{"m-2", "m-1"}, remove: names{"m-2"}, lower: true, from: 4, to: 3},
		},
		"one that has become idle replaces one that is still busy": {
			model.ByCost, nil, loads{"m-0": {Open: 1, Draining: true}, "m-1": {Open: 2, Draining: true}, "m-2": {Open: 2}},
			removalStep{drain: names{"m-3", "m-0"}, from: 4, to: 4},
		},
		"a busy pod that is not ready would go first, so all wait": {
			model.ByCost, notReady, loads{"m-0": drained, "m-3": {Open: 1, Draining: true}},
			removalStep{drain: names{"m-3", "m-0"}, from: 4, to: 4},
		},
		"pods that were never made need no drain": {
			model.ByCost, func(s *catalog.Status) { s.Owned = s.Owned[:1] }, nil,
			removalStep{lower: true, from: 4, to: 2},
		},
		"pods that cannot be seen are not taken for none": {
			model.ByCost, func(s *catalog.Status) { s.Owned = nil }, nil, removalStep{},
		},
		"a rollout is waited for": {
			model.ByCost, func(s *catalog.Status) { s.Rolling = true }, nil, removalStep{},
		},
		"a lower ordinal waits for a higher": {
			model.ByOrdinal, nil, loads{"m-2": drained, "m-3": {Open: 1, Draining: true}},
			removalStep{drain: names{"m-3", "m-2"}, to: 4},
		},
		"a higher ordinal does not wait for a lower": {
			model.ByOrdinal, nil, loads{"m-3": drained, "m-2": {Open: 1, Draining: true}},
			removalStep{drain: names{"m-3", "m-2"}, remove: names{"m-3"}, lower: true, to: 3},
		},
		"an outdated process goes as well as the newest": {
			model.ByName, func(s *catalog.Status) { s.Owned[0].Outdated = true }, loads{"m-0": drained},
			removalStep{drain: names{"m-3", "m-0"}, remove: names{"m-0"}, lower: true, to: 3},
		},
		"ordinals with a gap are left alone": {
			model.ByOrdinal, func(s *catalog.Status) { s.Owned = s.Owned[1:] }, nil, removalStep{},
		},
	} {
		got := removalOf(fourPods(tc.change), tc.loads).some(tc.how, "m", 2)
		got.mark = false
		assert.Equal(t, tc.want, got, name)
	}
}

func removalOf(s *catalog.Status, l loads) removal {
	return removal{s, l, func(pod string) bool { return l[pod].Drained() }}
}

func TestAllPodsGoTogether(t *testing.T) {
	l := loads{"m-0": drained, "m-1": drained, "m-2": drained}
	step := removalOf(fourPods(nil), l).all(true)
	assert.Equal(t, names{"m-0", "m-1", "m-2", "m-3"}, step.drain)
	assert.False(t, step.lower)
	l["m-3"] = drained
	assert.True(t, removalOf(fourPods(nil), l).all(true).lower)
}
