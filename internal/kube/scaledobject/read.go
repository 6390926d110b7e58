package scaledobject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// InferenceServiceLabel is where KServe puts the name that clients send.
const InferenceServiceLabel = "serving.kserve.io/inferenceservice"

// A Finding is about one field of a ScaledObject.
type Finding struct {
	// Path leads from the spec to the field, by keys and list indexes.
	Path []string
	Text string
	Fix  string // Empty for a setting, whose Text says what is wanted.
}

func (r Finding) String() string { return strings.TrimSuffix(r.Text+"; "+r.Fix, "; ") }

// A Reading is what an install makes of a ScaledObject.
type Reading struct {
	// Trigger is the index of the install's trigger.
	Trigger int
	// Settings are usable even if there are Mistakes.
	Settings           model.Settings
	Mistakes, Warnings []Finding
	// Schedules are the object's cron triggers.
	Schedules []model.Schedule
	ScaleDown model.ScaleDown
}

// Err returns the mistakes on one line, or nil.
func (r *Reading) Err() error {
	if len(r.Mistakes) == 0 {
		return nil
	}
	texts := make([]string, len(r.Mistakes))
	for i, m := range r.Mistakes {
		texts[i] = m.String()
	}
	return errors.New(strings.Join(texts, "; "))
}

// TriggerPath returns the path of a field of the trigger at an index.
func TriggerPath(index int, keys ...string) []string {
	return append([]string{"triggers", strconv.Itoa(index)}, keys...)
}

// Read returns nil if no trigger is claimed. inferenceService is the value of
// InferenceServiceLabel, if the object or its workload has one.
func (s *Spec) Read(namespace, inferenceService string, claims Claims, defaults model.Defaults) *Reading {
	first := slices.IndexFunc(s.Triggers, claims.Own)
	if first < 0 {
		return nil
	}
	r, trigger := &Reading{Trigger: first}, s.Triggers[first]
	if ours := slices.DeleteFunc(slices.Clone(s.Triggers), func(t Trigger) bool { return !claims.Own(t) }); len(ours) > 1 {
		r.Mistakes = append(r.Mistakes, Finding{[]string{"triggers"}, fmt.Sprintf("triggers: %d of them lead to Rouse", len(ours)), "keep one"})
	}
	if trigger.MetricType == "Value" {
		r.Mistakes = append(r.Mistakes, Finding{
			TriggerPath(first, "metricType"), `metricType: "Value": would multiply the replicas by themselves`, "use AverageValue",
		})
	}

	target := model.Target{
		Namespace: namespace, Name: s.ScaleTargetRef.Name,
		MinReplicaCount: s.MinReplicaCount, MaxReplicaCount: s.MaxReplicaCount, IdleReplicaCount: s.IdleReplicaCount,
	}
	if model.IsKServe(trigger.Metadata) {
		target.Model = cmp.Or(inferenceService, strings.TrimSuffix(target.Name, "-predictor"))
	}
	var err error
	r.Settings, err = model.ParseTrigger(trigger.Metadata, target, defaults)
	bad, _ := errors.AsType[model.SettingErrors](err)
	for _, e := range bad {
		r.Mistakes = append(r.Mistakes, Finding{Path: TriggerPath(first, "metadata", e.Key), Text: e.Error()})
	}

	if trigger.Type == "external" && !defaults.DirectScale {
		r.Warnings = append(r.Warnings, Finding{
			TriggerPath(first, "type"), "the trigger's type is external, so without --direct-scale a wake waits for KEDA's next poll", "external-push wakes sooner",
		})
	}
	if idle := s.IdleReplicaCount; idle != nil && *idle > 0 {
		const reason = "since the HPA goes back to minReplicaCount"
		text := fmt.Sprintf("idleReplicaCount: %d has no lasting effect, %s", *idle, reason)
		r.Warnings = append(r.Warnings, Finding{[]string{"idleReplicaCount"}, text, "set it to 0, or remove it"})
	}
	opaque := s.readOtherTriggers(r, claims)
	if defaults.DirectScaleDown && opaque == nil {
		s.readScaleDown(r)
	}

	r.Warnings = append(r.Warnings, s.shortCooldown(r)...)
	if r.Settings.Pool != "" {
		r.Warnings = append(r.Warnings, s.swapDelays(r.Settings.MaxReplicas, r.ScaleDown)...)
	}
	return r
}

// shortCooldown warns of one after which KEDA can stop a busy model.
func (s *Spec) shortCooldown(r *Reading) []Finding {
	least, advised, when := leastCooldown(s.Timers().Poll), OutageCooldown, "this object is edited"
	pooled := r.Settings.Pool != ""
	switch {
	case r.ScaleDown.ToZero && (pooled || !r.Settings.Resident): // A short one then saves nothing.
		least, when = max(least, DefaultTimers.Cooldown), "no scaler answers"
	case pooled:
		least, advised = PoolTimers.Cooldown, PoolTimers.Cooldown // swapDelays asks for a shorter poll instead.
	}
	cooldown := s.Timers().Cooldown
	if cooldown >= least || r.Settings.MinReplicaCount > 0 { // KEDA never stops a model that has a minimum.
		return nil
	}
	const text = "cooldownPeriod is %.0f, so KEDA can stop the model while it is busy, as when %s"
	fix := fmt.Sprint("set it to ", max(least, advised).Seconds())
	return []Finding{{[]string{"cooldownPeriod"}, fmt.Sprintf(text, cooldown.Seconds(), when), fix}}
}

// swapDelays names the timers that keep a pool's GPUs from changing hands.
func (s *Spec) swapDelays(maxReplicas int, direct model.ScaleDown) []Finding {
	var warnings []Finding
	check := func(field string, have, want time.Duration, cost string, path ...string) {
		if have > want {
			text := fmt.Sprintf("%s is %.0f, so a model waits %s %.0f s longer for this one's GPUs", field, have.Seconds(), cost, (have - want).Seconds())
			warnings = append(warnings, Finding{path, text, fmt.Sprint("set it to ", want.Seconds())})
		}
	}
	timers := s.Timers()
	if !direct.ToZero {
		check("pollingInterval", timers.Poll, PoolTimers.Poll, "up to", "pollingInterval")
		check("cooldownPeriod", timers.Cooldown, PoolTimers.Cooldown, "about", "cooldownPeriod")
	}
	if maxReplicas > 1 && !direct.RemovesSome() {
		check("the HPA's scaleDown.stabilizationWindowSeconds", timers.Stabilization, PoolTimers.Stabilization, "up to",
			"advanced", "horizontalPodAutoscalerConfig", "behavior", "scaleDown", "stabilizationWindowSeconds")
	}
	return warnings
}
