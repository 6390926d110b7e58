package watch

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// readOrders reads the annotations into e.Orders. before is the entry that e
// replaces, or nil.
func (e *entry) readOrders(before *entry, now time.Time) {
	marks := e.object.Metadata.Annotations
	ignore := func(key, text, want string) {
		e.Warnings = append(e.Warnings, fmt.Sprintf("the annotation %s: %.60q: want %s; it is ignored", key, text, want))
	}
	parseTime := func(key, text string) time.Time {
		t, err := time.Parse(time.RFC3339, text)
		if text != "" && err != nil {
			ignore(key, text, "a time such as 2030-01-31T18:00:00Z")
		}
		return t
	}

	var err error
	if e.Orders.WakeReplicas, err = model.ParseCount(cmp.Or(marks.WakeReplicas, "1")); err != nil {
		ignore(scaledobject.WakeReplicasKey, marks.WakeReplicas, "a whole number above zero")
		e.Orders.WakeReplicas = 1
	}
	e.Orders.WakeUntil = parseTime(scaledobject.WakeUntilKey, marks.WakeUntil)

	// The time is compared with those of requests, and its writer's clock may be
	// off. So an order that is seen to arrive counts from that moment.
	switch stated := parseTime(scaledobject.SleepKey, marks.Sleep); {
	case stated.IsZero():
	case before != nil && before.object.Metadata.Annotations.Sleep == marks.Sleep:
		e.Orders.SleptAt = before.Orders.SleptAt
	case before != nil || stated.After(now):
		e.Orders.SleptAt = now
	default:
		e.Orders.SleptAt = stated
	}
}
