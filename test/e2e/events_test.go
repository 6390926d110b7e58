//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/rouse-scaler/rouse/test/rig"
)

// events returns those that Rouse has put on a ScaledObject, by their reason, which none may share.
func (f fixture) events(t require.TestingT, name string) map[string]corev1.Event {
	out, err := f.Kubectl(f.t.Context(), "", "get", "events", "--output=json", "--field-selector=source=rouse,involvedObject.name="+name)
	require.NoError(t, err)
	var list corev1.EventList
	require.NoError(t, json.Unmarshal([]byte(out), &list))
	byReason := map[string]corev1.Event{}
	for _, event := range list.Items {
		require.NotContains(t, byReason, event.Reason)
		byReason[event.Reason] = event
	}
	return byReason
}

func TestEventsTellWhyAModelIsDown(t *testing.T) {
	t.Parallel()
	p := installPoolWith(t, rig.Config{Activators: 1, Args: []string{"--pool=main=1"}})
	require.Len(t, p.Scalers, 2)
	p.deploy("a", "b")
	awaitDescribed := func(name, pattern string) {
		p.eventually(func(c *assert.CollectT) {
			out, err := p.Kubectl(t.Context(), "", "describe", "scaledobject", name)
			require.NoError(c, err)
			assert.Regexp(c, pattern, out)
		})
	}
	bad := rig.Model{Name: "bad", Settings: rig.Fields{"capacityRPS": "plenty"}, Spec: pushOnly}
	require.NoError(t, p.ApplyWorkload(t.Context(), bad))
	require.NoError(t, p.ApplyScaledObject(t.Context(), bad))

	p.chat("a")
	awaitDescribed("a", `Normal +Woke .* rouse +it is ready`)
	awaitDescribed("bad", `Warning +InvalidSettings .* rouse +capacityRPS: "plenty"`)

	t.Log("the next leader goes on, and repeats nothing")
	require.NoError(t, p.leader().Stop(t.Context()))
	p.setFault("b", `"bad-image"`)
	p.requireUnavailable("b", "its image cannot be pulled")
	awaitDescribed("a", `Normal +Evicted .* rouse +it gave up its room in pool main; next is b`)
	awaitDescribed("b", `Warning +CannotWake .* rouse +its image cannot be pulled \(image_pull_failed\); pod b-.*image "fake"`)
	assert.EqualValues(t, 1, p.events(t, "a")["Woke"].Count)
	assert.EqualValues(t, 1, p.events(t, "a")["Evicted"].Count)
	assert.EqualValues(t, 1, p.events(t, "bad")["InvalidSettings"].Count)

	t.Log("a reason that recurs is added to its Event")
	bad.Settings["capacityRPS"] = "more"
	require.NoError(t, p.ApplyScaledObject(t.Context(), bad))
	awaitDescribed("bad", `InvalidSettings .*\(x2 over .* rouse +capacityRPS: "more"`)
}
