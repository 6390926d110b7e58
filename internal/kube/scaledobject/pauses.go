package scaledobject

import (
	"fmt"
	"strconv"
)

// Pauses are the annotations that overrule a ScaledObject's triggers.
type Pauses struct {
	Paused         *string `json:"autoscaling.keda.sh/paused"`
	PausedReplicas *string `json:"autoscaling.keda.sh/paused-replicas"`
	PausedScaleIn  *string `json:"autoscaling.keda.sh/paused-scale-in"`
	PausedScaleOut *string `json:"autoscaling.keda.sh/paused-scale-out"`
	ForceActive    *string `json:"autoscaling.keda.sh/force-activation"`
}

// isOn reads an annotation as KEDA does: one that is there and not false is true,
// even if it is empty.
func isOn(text *string) bool {
	if text == nil {
		return false
	}
	on, err := strconv.ParseBool(*text)
	return on || err != nil
}

// BlocksScaleIn reports whether KEDA will not take the workload's replicas away.
func (p Pauses) BlocksScaleIn() bool {
	return isOn(p.Paused) || p.PausedReplicas != nil || isOn(p.PausedScaleIn)
}

// BlocksScaleOut reports whether KEDA will not follow a rise in demand.
func (p Pauses) BlocksScaleOut() bool {
	return isOn(p.Paused) || p.PausedReplicas != nil || isOn(p.PausedScaleOut)
}

// StaysAtZero reports whether KEDA will not wake the workload.
func (p Pauses) StaysAtZero() bool {
	if p.PausedReplicas != nil {
		n, _ := strconv.Atoi(*p.PausedReplicas)
		return n == 0
	}
	return p.BlocksScaleOut()
}

// StaysActive reports whether KEDA will wake the workload whatever its triggers say.
func (p Pauses) StaysActive() bool { return isOn(p.ForceActive) }

// KeptUp says why KEDA keeps an object's workload from zero, or returns "".
func (o *Object) KeptUp() string {
	annotation := func(name string) *string {
		if text, ok := o.Annotations["autoscaling.keda.sh/"+name]; ok {
			return &text
		}
		return nil
	}
	p := Pauses{
		Paused: annotation("paused"), PausedReplicas: annotation("paused-replicas"), PausedScaleIn: annotation("paused-scale-in"),
		ForceActive: annotation("force-activation"),
	}
	switch idle := o.Spec.IdleReplicaCount; {
	case idle != nil && *idle > 0:
		return fmt.Sprintf("has an idleReplicaCount of %d", *idle)
	case idle == nil && o.Spec.MinReplicaCount > 0:
		return fmt.Sprintf("has a minReplicaCount of %d", o.Spec.MinReplicaCount)
	case p.BlocksScaleIn():
		return "is paused"
	case p.StaysActive():
		return "has the annotation force-activation"
	}
	return ""
}
