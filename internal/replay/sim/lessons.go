package sim

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// lessons are the simulation as an autoscale.Lessons.
type lessons struct{ *simulation }

func (l lessons) Samples(m *catalog.Model, now time.Time) (samples []capacity.Sample) {
	for _, a := range l.services[m].activators {
		samples = append(samples, a.observer.Samples(now)...)
	}
	return samples
}

func (l lessons) Teach(ref model.Ref, e capacity.Estimate) {
	l.estimates[ref] = e
	l.services[l.catalog.Table().Workload(ref).Model].setPods()
}

func (l lessons) Recall(ref model.Ref) capacity.Estimate { return l.estimates[ref] }
