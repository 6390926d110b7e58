package scaler

import (
	"context"
	"errors"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

func TestMistakeIsAnErrorOnlyWhereItStopsNothing(t *testing.T) {
	const refused = -1
	bad := errors.New("bad key")
	for name, tc := range map[string]struct {
		spec                              catalog.Spec
		replicas, desired, inFlight, want int
	}{
		"last good settings":        {catalog.Spec{Invalid: bad, LastGood: true}, 2, 3, 1, 3},
		"the same, asleep":          {catalog.Spec{Invalid: bad, LastGood: true}, 0, 0, 0, 0},
		"a number that is a factor": {catalog.Spec{Invalid: bad, LastGood: true, Multiplied: true}, 2, 3, 1, 1},
		"never good, but in use":    {catalog.Spec{Invalid: bad}, 2, 3, 1, 2},
		"never good, and idle":      {catalog.Spec{Invalid: bad}, 2, 0, 0, refused},
		"never good, and asleep":    {catalog.Spec{Invalid: bad}, 0, 1, 1, refused},
		"no workload":               {catalog.Spec{Missing: bad}, 0, 0, 0, refused},
	} {
		c := catalog.New(zap.NewNop())
		tc.spec.Ref, tc.spec.Settings.Model = model.Ref{Namespace: "ns", Name: "m"}, "m"
		c.Replace(catalog.Content{Entries: []catalog.Entry{{Spec: tc.spec, Status: catalog.Status{Replicas: tc.replicas}}}})
		s := New(Config{
			Catalog:      c,
			CheckTrigger: func(model.Ref, map[string]string) error { return nil },
			Settle:       func(context.Context) error { return nil },
			Decide: func(*catalog.Workload, time.Time) autoscale.Decision {
				return autoscale.Decision{Decision: policy.Decision{Replicas: tc.desired}, Demand: model.Demand{InFlight: tc.inFlight}}
			},
		})
		got, err := s.desired(t.Context(), &pb.ScaledObjectRef{Namespace: "ns", Name: "m"})
		if tc.want == refused {
			assert.ErrorContains(t, err, "bad key", name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, tc.want, got, name)
		}
	}
}
