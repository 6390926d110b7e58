package disrupt

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/cli/prestop"
	"github.com/rouse-scaler/rouse/test/rig"
)

// Exposed counts the pods that were told to stop so early in a long stream that the
// hook's first sleep alone could not have saved it.
func (o Outcome) Exposed() (pods int) {
	for _, f := range o.Pods {
		if f.Busy && !f.Told.IsZero() && f.Told.Add(prestop.Delay).Before(o.Due) {
			pods++
		}
	}
	return pods
}

// BusyWentBeforeIdle reports whether a pod with a long stream went while one without stayed.
func (o Outcome) BusyWentBeforeIdle() bool {
	return slices.ContainsFunc(o.Pods, func(f Fate) bool { return f.Busy && !f.Told.IsZero() }) &&
		slices.ContainsFunc(o.Pods, func(f Fate) bool { return !f.Busy && f.Told.IsZero() })
}

// Lingered returns how long each pod that went outlasted its work. For an idle pod that
// is counted from when it was told to stop. For a busy one it is from the end of the
// first long stream, if that is later, as they all end at about the same time.
func (o Outcome) Lingered() (idle, busy []time.Duration) {
	ended := slices.MinFunc(o.Long, func(a, b rig.Call) int { return a.Ended.Compare(b.Ended) }).Ended
	for _, f := range o.Pods {
		switch {
		case f.Gone.IsZero():
		case f.Busy && ended.After(f.Told):
			busy = append(busy, f.Gone.Sub(ended))
		default:
			idle = append(idle, f.Gone.Sub(f.Told))
		}
	}
	return idle, busy
}
