//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestRolesKeepTheirRatio(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=4s", "--capacity-rps=2"))
	f.create(example(t, "roles.yaml").hurry().simulate("token-interval", "20ms").simulate("max-concurrency", "1"))
	f.awaitSleep("decode", "prefill")

	t.Log("the follower has at least half as many replicas")
	stop := f.load("big", 5)
	f.awaitScale(deployments, sizes{"decode": 3, "prefill": 2})
	require.NoError(t, stop().Err())
	f.awaitSleep("decode", "prefill")
	assert.Zero(t, shared.Stats(f.Namespace, "prefill").Started, "a follower takes no traffic")

	t.Log("and at most twice as many, though its queue calls for four")
	prefill := f.watch("prefill")
	end := f.stream("big", 1)
	f.reach(prefill, 1)
	f.occupy("prefill", 15)
	f.reach(prefill, 2)
	letKEDAAct()
	end()
	f.awaitSleep("decode", "prefill")
	assert.Equal(t, 2, slices.Max(prefill.Sizes()))
}

// The follower waits neither for a poll nor for its leader's pod.
func TestRolesWakeTogether(t *testing.T) {
	t.Parallel()
	f := install(t, small(),
		rig.Model{Name: "decode", LoadTime: time.Hour, Spec: pushOnly},
		rig.Model{Name: "prefill", Settings: rig.Fields{"follows": "decode"}, Spec: pushOnly})
	letKEDAAct() // The first poll must be over.
	f.stream("decode", 1)
	f.awaitScale(deployments, sizes{"decode": 1, "prefill": 1})
}

func TestRolesWithoutLeader(t *testing.T) {
	t.Parallel()
	f := install(t, small())
	for name, leader := range map[string]string{"hen": "egg", "egg": "hen", "orphan": "parent"} {
		role := rig.Model{Name: name, Settings: rig.Fields{"follows": leader}}
		require.NoError(t, f.ApplyWorkload(t.Context(), role))
		require.NoError(t, f.ApplyScaledObject(t.Context(), role))
	}
	f.awaitEvent("hen", `follows: "egg".*cycle: hen → egg → hen`)
	f.awaitEvent("egg", `follows: "hen".*cycle: egg → hen → egg`)
	f.awaitEvent("orphan", `follows: "parent".*no object named "parent"`)

	t.Log("a leader that comes late is followed")
	require.NoError(t, f.Deploy(t.Context(), rig.Model{Name: "parent"}))
	f.stream("parent", 1)
	f.awaitScale(deployments, sizes{"parent": 1, "orphan": 1, "hen": 0, "egg": 0})
}
