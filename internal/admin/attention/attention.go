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
	// leastStreams is how many make a tenth of them more than one odd stream.
	leastStreams = 20
)

// Advice says what to do about each symptom, where no cause of a wait says it
// better. A test holds the table in docs/troubleshooting.md to it.
var Advice = map[status.Symptom]string{
	status.Invalid:   "Run `rouse check`, or correct the model file",
	status.Failing:   "Find the status in `rouse_requests_total` or the access log. Then read the server's log, or add replicas if the status is 429 or 499",
	status.Held:      "Compare the activators' pages, since one of them may not reach the pods",
	status.Slow:      "Read the server's log, and look for large prompts in the access log",
	status.Unhealthy: "Run `rouse check`, and read the workload's Events and its pods' logs",
}

// The advice for pods that are slow or full, where their number is the cause.
const (
	adviceStated = "Set `capacityRPS`, or KServe's target, by the measured capacity. " +
		"A model with neither goes by that itself"
	adviceGrowing = "Wait, as further replicas are on their way. If they do not come, read the workload's Events"
)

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
	n := m.Held - m.Batch.Held + m.Outcomes.Failed + m.Outcomes.Slow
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
			a.Message += ": " + m.Wait.Message
			a.Advice = cmp.Or(m.Wait.Advice, cause.Advice())
		}
		if cause == wait.Busy && growing(m) {
			a.Advice = adviceGrowing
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
			Level: status.Critical, Symptom: status.Stuck, Message: "its command failed: " + m.Failure.Summary(),
			Advice: "Check its `command` in the model file. `rouse logs MODEL` has what it printed",
		}
	case o.Failed > 0 && float64(o.Failed) >= failingShare*float64(o.Ended):
		return explained(found(status.Critical, status.Failing, fmt.Sprintf("%d of %d requests failed in the last minute", o.Failed, o.Ended)))
	case m.Error != "" && hold < limit: // The last good settings may still serve, and hold requests.
		return found(status.Critical, status.Invalid, m.Error)
	case cause.Fault():
		return &status.Attention{Level: status.Critical, Symptom: status.Stuck, Message: m.Wait.Message, Advice: cause.Advice()}
	case hold >= limit:
		return explained(found(status.Warning, status.Held, fmt.Sprintf("requests have been held for up to %v", hold)))
	}
	if message := slowness(m); message != "" {
		a := found(status.Warning, status.Slow, message)
		a.Advice = cmp.Or(sizeAdvice(m), a.Advice)
		return a
	}
	if h := m.Health; h != nil {
		if problem := cmp.Or(h.Workload.Detail, h.Service.Detail, h.Autoscaler.Detail); problem != "" {
			return found(status.Warning, status.Unhealthy, problem)
		}
	}
	if len(m.Warnings) > 0 {
		a := found(status.Warning, status.Unhealthy, m.Warnings[0])
		if m.Local {
			a.Advice = "Run `rouse check` on the model file, and read `rouse logs MODEL`"
		}
		return a
	}
	return nil
}

// slowness says how a model's pods keep its users waiting, or is empty.
func slowness(m *status.Model) string {
	o := m.Outcomes
	var targets status.Capacity
	if m.Capacity != nil {
		targets = *m.Capacity
	}
	// A target is for nine requests in ten of a model that is large enough, so a miss must be a clear one.
	const clearly = 1.5
	paceCounts := targets.TargetTPOT > 0 && m.Latency.Streams >= leastStreams
	switch {
	case seconds(o.SilenceSeconds) >= model.SlowAnswer:
		return fmt.Sprintf("its pods have requests, and have begun no answer for %v", seconds(o.SilenceSeconds))
	case 2*o.Slow > o.Answered:
		return fmt.Sprintf("%d of %d answers in the last minute took %v or more to begin",
			o.Slow, o.Answered, model.SlowAnswer)
	case m.Latency.InServer >= max(model.LongHold.Seconds(), clearly*targets.TargetTTFT):
		return fmt.Sprintf("a tenth of its streams wait %v or more inside the server for their first token",
			seconds(m.Latency.InServer))
	case paceCounts && m.Latency.PerToken >= clearly*targets.TargetTPOT:
		return fmt.Sprintf("a tenth of its streams take %.0f ms or more for each token, where the target is %.0f ms",
			1000*m.Latency.PerToken, 1000*targets.TargetTPOT)
	}
	return ""
}

// sizeAdvice is for a model whose pods are slow because they are too few. It is empty for any other.
func sizeAdvice(m *status.Model) string {
	measured := m.Capacity != nil && m.Capacity.AtOnce > 0
	full := measured && float64(m.InFlight) > m.Capacity.AtOnce*float64(m.ReadyReplicas)
	switch {
	case !full || m.DesiredReplicas == nil:
		return ""
	case growing(m):
		return adviceGrowing
	case *m.DesiredReplicas >= m.MaxReplicas:
		return wait.Busy.Advice()
	case !m.Capacity.InUse:
		return adviceStated
	case m.Pool != "":
		return wait.Pool.Advice()
	}
	return ""
}

// growing reports whether a model has more replicas to come, before a higher maximum could matter.
func growing(m *status.Model) bool {
	if m.DesiredReplicas == nil || *m.DesiredReplicas <= m.ReadyReplicas {
		return false
	}
	return m.Replicas > m.ReadyReplicas || *m.DesiredReplicas < m.MaxReplicas
}

// seconds drops the fraction.
func seconds(s float64) time.Duration { return time.Duration(s) * time.Second }
