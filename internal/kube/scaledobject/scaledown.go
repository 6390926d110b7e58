package scaledobject

import (
	"fmt"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

var behaviorPath = []string{"advanced", "horizontalPodAutoscalerConfig", "behavior"}

// readScaleDown works out what --direct-scale-down may do, and warns of what it
// leaves to KEDA. opaque is what readOtherTriggers found.
func (s *Spec) readScaleDown(r *Reading, opaque *Finding) {
	if opaque != nil {
		r.Warnings = append(r.Warnings, Finding{opaque.Path, opaque.Text + ", so it leaves scaling down to KEDA", opaque.Fix})
		return
	}
	r.ScaleDown = model.ScaleDown{ToZero: true, Stabilization: s.Timers().Stabilization}
	leave := func(why, fix string, path ...string) {
		r.Warnings = append(r.Warnings, Finding{path, why + ", so the HPA chooses which pods go", fix})
	}
	target, behavior := s.ScaleTargetRef, s.Advanced.HPA.Behavior
	statefulSet := target.Same(Target{Kind: "StatefulSet", Name: target.Name})
	switch stated := behavior.ScaleUp.stated() || behavior.ScaleDown.stated(); {
	case r.Settings.MaxReplicas == 1, r.Settings.Follows != "", behavior.ScaleDown.SelectPolicy == "Disabled":
	case r.Settings.ViaService:
		leave("through a Service, Rouse cannot drain one pod", "let it reach the pods, or give them a preStop hook", TriggerPath(r.Trigger, "metadata", "via")...)
	case !target.IsDeployment() && !statefulSet:
		leave(fmt.Sprintf("Rouse does not know how a %s removes pods", target.Kind), "give them a preStop hook", "scaleTargetRef", "kind")
	case !stated || s.Triggers[r.Trigger].Cached:
		if !statefulSet {
			r.ScaleDown.Some = model.ByHPA
		}
		const effect = " puts back the pods that Rouse removes, so it is left to remove them, and does not wait for their requests"
		warning := Finding{TriggerPath(r.Trigger, "useCachedMetrics"), "an HPA that reads a cached number" + effect, "remove useCachedMetrics"}
		if !stated {
			warning = Finding{behaviorPath, "an HPA with no behavior" + effect, "state " + strings.Join(behaviorPath, ".") + ".scaleDown.stabilizationWindowSeconds"}
		}
		r.Warnings = append(r.Warnings, warning)
	case statefulSet:
		r.ScaleDown.Some = model.ByOrdinal
	default:
		r.ScaleDown.Some = model.ByCost
	}
}
