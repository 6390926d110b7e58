// Package attention decides which models someone should look at, and what to do
// about them. The page and the command line only show its verdict. It is pure.
package attention

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

const (
	// longWake replaces model.LongHold during a wake that goes well, since a model
	// that sleeps is expected to hold its first requests.
	longWake = 30 * time.Second
	// failingShare is the share of failed requests at which a model is failing.
	failingShare = 0.05
)

// Advice says what to do about each symptom, where no cause of a wait says it
// better. A test holds the table in docs/operating.md to it.
var Advice = map[status.Symptom]string{
	status.Invalid:   "Run `rouse check`, or correct the model file",
	status.Failing:   "Find the status in `rouse_requests_total` or the access log. Then read the server's log, or add replicas if the status is 429 or 499",
	status.Held:      "Compare the activators' pages, since one of them may not reach the pods",
	status.Slow:      "Read the server's log. If it queues requests, set `maxConcurrency` or lower `capacityRPS`, so that Rouse adds replicas",
	status.Unhealthy: "Run `rouse check`, and read the workload's Events and its pods' logs",
}

// Mark sets the Attention of each model that needs it, and ranks those.
func Mark(models []status.Model) {
	var marked []*status.Model
	for i := range models {
		m := &models[i]
		if m.Attention = judge(m); m.Attention != nil {
			marked = append(marked, m)
		}
	}
	slices.SortStableFunc(marked, func(a, b *status.Model) int {
		return cmp.Or(cmp.Compare(affected(b), affected(a)), cmp.Compare(severity(b), severity(a)))
	})
	for i, m := range marked {
		m.Attention.Rank = i + 1
	}
}

// affected counts the requests that suffer. They matter more than the level,
// or a hundred unused models with a mistake would bury the one that is slow.
func affected(m *status.Model) int {
	n := m.Held + m.Outcomes.Failed + m.Outcomes.Slow
	if m.Attention.Symptom == status.Slow {
		n += m.InFlight
	}
	return n
}

func severity(m *status.Model) int {
	return slices.Index([]status.Level{status.Warning, status.Critical}, m.Attention.Level)
}

// judge returns the gravest symptom of a model, or nil.
func judge(m *status.Model) *status.Attention {
	o := m.Outcomes
	var cause wait.Cause
	if m.Wait != nil {
		cause = m.Wait.Cause
	}
	found := func(level status.Level, symptom status.Symptom, message string) *status.Attention {
		return &status.Attention{Level: level, Symptom: symptom, Message: message, Advice: Advice[symptom]}
	}
	// explained adds the cause of the wait, whose advice is the more exact.
	explained := func(a *status.Attention) *status.Attention {
		if m.Wait != nil {
			a.Message, a.Advice = a.Message+": "+m.Wait.Message, cause.Advice()
		}
		return a
	}
	hold, limit := seconds(o.HoldSeconds), model.LongHold
	if cause.Routine() {
		limit = longWake
	}

	switch {
	case m.Failure != nil && m.ReadyReplicas == 0:
		return &status.Attention{
			Level: status.Critical, Symptom: status.Stuck, Message: "its command failed: " + m.Failure.Message,
			Advice: "Check its `command` in the model file. `rouse status MODEL` has the last lines that it printed",
		}
	case o.Failed > 0 && float64(o.Failed) >= failingShare*float64(o.Ended):
		return explained(found(status.Critical, status.Failing, fmt.Sprintf("%d of %d requests failed in the last minute", o.Failed, o.Ended)))
	case m.Error != "" && hold < limit: // The last good settings may still serve, and hold requests.
		return found(status.Critical, status.Invalid, m.Error)
	case cause.Fault():
		return &status.Attention{Level: status.Critical, Symptom: status.Stuck, Message: m.Wait.Message, Advice: cause.Advice()}
	case hold >= limit:
		return explained(found(status.Warning, status.Held, fmt.Sprintf("requests have been held for up to %v", hold)))
	case seconds(o.SilenceSeconds) >= model.SlowAnswer:
		return found(status.Warning, status.Slow, fmt.Sprintf("its pods have requests, and have begun no answer for %v", seconds(o.SilenceSeconds)))
	case 2*o.Slow > o.Answered:
		return found(status.Warning, status.Slow, fmt.Sprintf("%d of %d answers in the last minute took %v or more to begin", o.Slow, o.Answered, model.SlowAnswer))
	}
	if h := m.Health; h != nil {
		if problem := cmp.Or(h.Workload.Detail, h.Service.Detail, h.Autoscaler.Detail); problem != "" {
			return found(status.Warning, status.Unhealthy, problem)
		}
	}
	if len(m.Warnings) > 0 {
		return found(status.Warning, status.Unhealthy, m.Warnings[0])
	}
	return nil
}

// seconds drops the fraction.
func seconds(s float64) time.Duration { return time.Duration(s) * time.Second }
