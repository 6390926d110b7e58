//go:build e2e

package deploy

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestReleasedValuesGiveWhatTheyGave(t *testing.T) {
	values := read(t, root+"test/releases/testdata/"+rig.LatestRelease+"/values.yaml")
	then := renderChart(t, rig.ReleaseTree(t)+"/deploy/chart", values)
	now := render(t, values)
	assert.Subset(t, slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(then)))
	for _, id := range []string{"Deployment/serving/rouse-activator", "Deployment/serving/rouse-scaler"} {
		was, is := decode[appsv1.Deployment](t, then, id), decode[appsv1.Deployment](t, now, id)
		// A later release may add flags.
		old, present := &was.Spec.Template.Spec.Containers[0], &is.Spec.Template.Spec.Containers[0]
		assert.Subset(t, present.Args, old.Args, id)
		old.Args, present.Args = nil, nil
		// The changelog has these two.
		present.ReadinessProbe.InitialDelaySeconds = old.ReadinessProbe.InitialDelaySeconds
		is.Spec.Template.Spec.ServiceAccountName = was.Spec.Template.Spec.ServiceAccountName
		assert.Equal(t, was.Spec, is.Spec, id)
	}
}
