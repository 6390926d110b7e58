package kube

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// labels are those that platforms put on the objects that Rouse reads.
type labels struct {
	InferenceService string  `json:"serving.kserve.io/inferenceservice"`
	AIBrixModel      *string `json:"model.aibrix.ai/name"`
	MinReplicas      string  `json:"trainy.ai/original-min-replicas"`
	MaxReplicas      string  `json:"trainy.ai/original-max-replicas"`
}

// annotations are likewise, with KEDA's.
type annotations struct {
	Stop           string  `json:"serving.kserve.io/stop"`
	AIBrixModel    string  `json:"model.aibrix.ai/name"` // For a name that a label cannot hold.
	Paused         *string `json:"autoscaling.keda.sh/paused"`
	PausedReplicas *string `json:"autoscaling.keda.sh/paused-replicas"`
	PausedScaleIn  *string `json:"autoscaling.keda.sh/paused-scale-in"`
	PausedScaleOut *string `json:"autoscaling.keda.sh/paused-scale-out"`
}

// isOn reads a pause annotation as KEDA does: one that is there and not false
// is true, even if it is empty.
func isOn(text *string) bool {
	if text == nil {
		return false
	}
	on, err := strconv.ParseBool(*text)
	return on || err != nil
}

// paused reports whether KEDA will not take the workload's replicas away.
func (a annotations) paused() bool {
	return isOn(a.Paused) || a.PausedReplicas != nil || isOn(a.PausedScaleIn)
}

// blocksScaleOut reports whether KEDA will not follow a rise in demand.
func (a annotations) blocksScaleOut() bool {
	return isOn(a.Paused) || a.PausedReplicas != nil || isOn(a.PausedScaleOut)
}

// staysAtZero reports whether KEDA will not wake the workload.
func (a annotations) staysAtZero() bool {
	if a.PausedReplicas != nil {
		n, _ := strconv.Atoi(*a.PausedReplicas)
		return n == 0
	}
	return a.blocksScaleOut()
}

func (a annotations) stopped() bool { return strings.EqualFold(a.Stop, "true") }

var errStopped = catalog.Paused("its InferenceService was stopped or deleted")

// KServe stops a service by deleting its ScaledObject. For this long, clients
// are then told so, and not that there is no such model.
const rememberStopped = 24 * time.Hour

// tombstone returns what is left of an entry whose object is gone, or nil.
func (e *entry) tombstone(now time.Time) *entry {
	if !e.kserve || !e.deleted.IsZero() && now.Sub(e.deleted) > rememberStopped {
		return nil
	}
	left := *e
	left.deleted, left.trusted, left.Warnings = cmp.Or(e.deleted, now), false, nil
	left.UID = ""
	return &left
}

// inferenceService returns the name of the one that an object belongs to, if any.
func inferenceService(so *scaledObject, d *deployment) string {
	if d == nil {
		return so.Metadata.Labels.InferenceService
	}
	return cmp.Or(so.Metadata.Labels.InferenceService, d.Metadata.Labels.InferenceService)
}

func (d *deployment) isAIBrixModel() bool {
	return d.Metadata.Labels.AIBrixModel != nil || d.Metadata.Annotations.AIBrixModel != ""
}

// defineAIBrix makes a model of a Deployment that has no ScaledObject.
func (s *Source) defineAIBrix(sc *scope, ref model.Ref, d *deployment) *entry {
	e := &entry{scope: sc, object: &scaledObject{}, trusted: true}
	e.Ref, e.Created = ref, d.Metadata.CreationTimestamp.Time
	e.object.Spec.ScaleTargetRef.Name = ref.Name
	bound := func(label, text string, least int) int {
		n, err := strconv.Atoi(text)
		if text != "" && (err != nil || n < least) {
			e.Warnings = append(e.Warnings, fmt.Sprintf("%s: %q: want a whole number of %d or more; it is ignored", label, text, least))
			return 0
		}
		return n
	}
	marks := d.Metadata.Labels
	target := model.Target{Name: ref.Name, MaxReplicaCount: bound("trainy.ai/original-max-replicas", marks.MaxReplicas, 1)}
	if name, err := model.ParseName(d.Metadata.Annotations.AIBrixModel); err == nil {
		target.Model = name
	} else if marks.AIBrixModel != nil {
		target.Model = *marks.AIBrixModel
	}
	e.Settings, _ = model.Parse(nil, target, s.Defaults) // There is no key to be wrong.
	e.Settings.MinReplicas = bound("trainy.ai/original-min-replicas", marks.MinReplicas, 0)
	if target.MaxReplicaCount == 0 {
		e.Settings.MaxReplicas = max(e.Settings.MaxReplicas, e.Settings.MinReplicas)
	}
	e.Settings.MinReplicas = min(e.Settings.MinReplicas, e.Settings.MaxReplicas)
	return e
}
