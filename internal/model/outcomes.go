package model

import "time"

const (
	// OutcomeWindow is how far back Outcomes counts.
	OutcomeWindow = time.Minute
	// LongHold is a wait in Rouse's queue that a client will notice.
	LongHold = 5 * time.Second
	// SlowAnswer is a long time for a pod to begin an answer. It is far above
	// LongHold, since an answer that is not streamed begins only when it is complete.
	SlowAnswer = 30 * time.Second
)

// Outcomes is how a model's requests are faring. It is for people to read, and sizes nothing.
type Outcomes struct {
	// Hold is the age of the oldest request that is held now.
	Hold time.Duration
	// Silence is how long the pods have had requests without beginning any answer.
	Silence time.Duration
	// Ended counts the requests that ended within OutcomeWindow, and Failed those of them that failed.
	Ended, Failed int
	// Answered counts the answers that began within OutcomeWindow, and Slow those of them that took SlowAnswer.
	Answered, Slow int
}

// Plus returns the outcomes at two activators together.
func (o Outcomes) Plus(p Outcomes) Outcomes {
	return Outcomes{
		Hold: max(o.Hold, p.Hold), Silence: max(o.Silence, p.Silence),
		Ended: o.Ended + p.Ended, Failed: o.Failed + p.Failed, Answered: o.Answered + p.Answered, Slow: o.Slow + p.Slow,
	}
}
