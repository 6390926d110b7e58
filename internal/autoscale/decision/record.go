package decision

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
)

// A Record is one decision, as the scalers share it.
type Record struct {
	// Version grows with each decision.
	Version int64   `json:"version"`
	Entries Entries `json:"seats"`

	Revision string `json:"-"` // The store's mark on the record that this one replaces, or is.
}

// stored is the released form of an entry, which scalers of two releases share during
// an upgrade. It has no field for the phase, which follows from the others.
type stored struct {
	Replicas      map[string]int `json:"replicas,omitempty"`
	Promised      map[string]int `json:"promised,omitempty"`
	PromisedUntil time.Time      `json:"promisedUntil,omitzero"`
	Position      int            `json:"turn,omitempty"`
	WaitingSince  time.Time      `json:"waitingSince,omitzero"`
	Denied        bool           `json:"denied,omitempty"`
	LoadingSince  time.Time      `json:"loadingSince,omitzero"`
	ReadySince    time.Time      `json:"readySince,omitzero"`
	LoadTime      time.Duration  `json:"loadTime,omitempty"`
	Failures      int            `json:"failures,omitempty"`
	RetryAt       time.Time      `json:"retryAt,omitzero"`
	Draining      bool           `json:"draining,omitempty"`
	Evicted       bool           `json:"evicted,omitempty"`
	OverSince     time.Time      `json:"overSince,omitzero"`
	Park          string         `json:"park,omitempty"`
	UnparkTime    time.Duration  `json:"unparkTime,omitempty"`
}

// A parkStage is a value of the field "park". One with no cause stands for its phase whatever the cause.
type parkStage struct {
	name  string
	phase lifecycle.Phase
	cause lifecycle.Cause
}

var parkStages = []parkStage{
	{"parking", lifecycle.Parking, ""},
	{"parked", lifecycle.Parked, ""},
	{"unparking", lifecycle.Unparking, ""},
	{"unparked", lifecycle.Loading, lifecycle.Unparked},
	{"dropped", lifecycle.Stopping, lifecycle.Dropped},
	{"abandoned", lifecycle.Stopping, lifecycle.ParkFailed},
}

func (e Entry) stored() stored {
	s := stored{
		Replicas:      e.Replicas,
		Promised:      e.Promised,
		PromisedUntil: e.PromisedUntil,
		Position:      e.Position,
		WaitingSince:  e.WaitingSince,
		Denied:        e.Denied,
		OverSince:     e.OverSince,
		ReadySince:    e.ReadySince,
		LoadTime:      e.LoadTime,
		UnparkTime:    e.UnparkTime,
		Failures:      e.Failures,
		RetryAt:       e.RetryAt,
		Draining:      e.Phase == lifecycle.Draining,
		Evicted:       e.WasEvicted() || e.Phase == lifecycle.Stopping && e.Cause == lifecycle.NotReady,
	}
	if e.Phase == lifecycle.Loading || e.Phase == lifecycle.Unparking {
		s.LoadingSince = e.Since
	}
	for _, stage := range parkStages {
		if stage.phase == e.Phase && cmp.Or(stage.cause, e.Cause) == e.Cause {
			s.Park = stage.name
		}
	}
	return s
}

func (s stored) entry() Entry {
	state := lifecycle.State{
		ReadySince: s.ReadySince,
		LoadTime:   s.LoadTime,
		UnparkTime: s.UnparkTime,
		Failures:   s.Failures,
		RetryAt:    s.RetryAt,
	}
	state.Phase, state.Cause = s.phase()
	if state.Phase == lifecycle.Stopping {
		state.Since = s.OverSince
	} else if state.Phase != lifecycle.Draining {
		state.Since = s.LoadingSince
	}
	return Entry{state, pool.Seat{
		Replicas:      s.Replicas,
		Promised:      s.Promised,
		PromisedUntil: s.PromisedUntil,
		Position:      s.Position,
		WaitingSince:  s.WaitingSince,
		Denied:        s.Denied,
		OverSince:     s.OverSince,
	}}
}

func (s stored) phase() (lifecycle.Phase, lifecycle.Cause) {
	var cause lifecycle.Cause
	switch {
	case !s.RetryAt.IsZero():
		cause = lifecycle.NotReady
	case s.Evicted, s.Draining:
		cause = lifecycle.Evicted
	}
	for _, stage := range parkStages {
		if stage.name == s.Park && !s.Draining {
			return stage.phase, stage.causeIf(s.Evicted)
		}
	}
	switch {
	case s.Draining:
		return lifecycle.Draining, cause
	case s.Replicas != nil && s.LoadingSince.IsZero() && !s.ReadySince.IsZero():
		return lifecycle.Serving, ""
	case s.Replicas != nil:
		return lifecycle.Loading, ""
	case !s.OverSince.IsZero():
		return lifecycle.Stopping, cmp.Or(cause, lifecycle.Unwanted)
	case cause == lifecycle.NotReady:
		return lifecycle.BackOff, cause
	case s.Position > 0 || s.Evicted:
		return lifecycle.Queued, cause
	}
	return lifecycle.Zero, ""
}

func (stage parkStage) causeIf(evicted bool) lifecycle.Cause {
	keepsParked := lifecycle.State{Phase: stage.phase}.KeepsParked()
	switch {
	case !keepsParked:
		return stage.cause
	case evicted:
		return lifecycle.Evicted
	}
	return lifecycle.Unwanted
}

// MarshalJSON writes the released form.
func (e Entry) MarshalJSON() ([]byte, error) { return json.Marshal(e.stored()) }

// UnmarshalJSON reads it. Resume must supply what that lacks.
func (e *Entry) UnmarshalJSON(data []byte) error {
	var s stored
	err := json.Unmarshal(data, &s)
	*e = s.entry()
	return err
}

// StoredAs reports whether the store would hold the same for both.
func (entries Entries) StoredAs(others Entries) bool {
	return maps.EqualFunc(entries, others, func(a, b Entry) bool {
		stillDormant := a.State == b.State && a.Dormant() && b.Dormant() // As most of a large pool are.
		return stillDormant || reflect.DeepEqual(a.stored(), b.stored())
	})
}

// Resume returns entries that were read from the store, with the start of each phase. Where
// that is not stored, it is when this scaler first saw the phase.
func (entries Entries) Resume(before Entries, now time.Time) Entries {
	resumed := make(Entries, len(entries))
	for id, e := range entries {
		if e.Since.IsZero() && e.Phase == before[id].Phase {
			e.Since = before[id].Since
		}
		if e.Since.IsZero() {
			e.Since = now
		}
		resumed[id] = e
	}
	return resumed
}
