package scaledobject

import "github.com/rouse-scaler/rouse/internal/model"

// readScaleDown works out what --direct-scale-down may do to an object whose every
// trigger Rouse can follow.
func (s *Spec) readScaleDown(r *Reading) {
	r.ScaleDown = model.ScaleDown{ToZero: true, Some: s.removal(&r.Settings), Stabilization: s.Timers().Stabilization}
	if r.ScaleDown.Some == model.NoRemoval {
		return
	}
	behavior := s.Advanced.HPA.Behavior
	hasBehavior := behavior.ScaleUp.stated() || behavior.ScaleDown.stated()
	cached := s.Triggers[r.Trigger].Cached
	r.ScaleDown.ByHPA = !hasBehavior || cached
	if cached {
		r.Warnings = append(r.Warnings, Finding{
			Path: TriggerPath(r.Trigger, "useCachedMetrics"),
			Text: "the HPA reads a cached number, so it may remove a pod that is needed again",
			Fix:  "remove useCachedMetrics",
		})
	}
}

// removal returns how Rouse can choose the pods that go.
func (s *Spec) removal(settings *model.Settings) model.Removal {
	target := s.ScaleTargetRef
	neverShrinks := settings.MaxReplicas == 1 || s.Advanced.HPA.Behavior.ScaleDown.SelectPolicy == "Disabled"
	picksPods := settings.Follows == "" && !settings.ViaService
	switch {
	case neverShrinks, !picksPods:
		return model.NoRemoval
	case target.IsDeployment():
		return model.ByCost
	case target.Same(Target{Kind: "StatefulSet", Name: target.Name}):
		return model.ByOrdinal
	default:
		return model.NoRemoval
	}
}
