package watch

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// labels are those that platforms put on the objects that Rouse reads.
type labels struct {
	InferenceService string  `json:"serving.kserve.io/inferenceservice"`
	AIBrixModel      *string `json:"model.aibrix.ai/name"`
	MinReplicas      string  `json:"trainy.ai/original-min-replicas"`
	MaxReplicas      string  `json:"trainy.ai/original-max-replicas"`
}

// annotations are likewise, with KEDA's and Rouse's own.
type annotations struct {
	Stop                string `json:"serving.kserve.io/stop"`
	AIBrixModel         string `json:"model.aibrix.ai/name"` // For a name that a label cannot hold.
	scaledobject.Pauses `json:",inline"`

	WakeUntil    string `json:"rouse/wake-until"`
	WakeReplicas string `json:"rouse/wake-replicas"`
	Sleep        string `json:"rouse/sleep"`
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
