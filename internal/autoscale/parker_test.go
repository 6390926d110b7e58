package autoscale

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

func TestOnlyAWorkloadsOwnPodsAreParked(t *testing.T) {
	ref := model.Ref{Namespace: "default", Name: "m"}
	settings, err := model.Parse(nil, model.Target{Name: ref.Name}, model.StandardDefaults)
	require.NoError(t, err)
	own, foreign, loading := catalog.Pod{Name: "own", State: catalog.Ready}, catalog.Pod{Name: "foreign", State: catalog.Ready}, catalog.Pod{Name: "loading"}
	c := catalog.New(zap.NewNop())
	c.Replace(catalog.Content{Entries: []catalog.Entry{{
		Spec:   catalog.Spec{Ref: ref, Settings: settings},
		Status: catalog.Status{Pods: []catalog.Pod{foreign, own, loading}, Owned: []catalog.OwnedPod{{Name: "own"}, {Name: "loading"}}},
	}}})
	pods, _ := readyPods(c.Table().Workload(ref))
	assert.Equal(t, []catalog.Pod{own}, pods)
}
