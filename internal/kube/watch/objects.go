package watch

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// These types hold only the fields that Rouse reads. Caching whole objects
// would cost memory in proportion to the cluster.

const serviceNameLabel = "kubernetes.io/service-name"

type metadata struct {
	UID               string      `json:"uid"`
	CreationTimestamp metav1.Time `json:"creationTimestamp"`
	Labels            labels      `json:"labels"`
	Annotations       annotations `json:"annotations"`
}

type scaledObject struct {
	Metadata metadata          `json:"metadata"`
	Spec     scaledobject.Spec `json:"spec"`
	Status   struct {
		ScaleTargetGVKR struct {
			Group    string `json:"group"`
			Version  string `json:"version"`
			Resource string `json:"resource"`
		} `json:"scaleTargetGVKR"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

// trim keeps a wake from looking like an edit, which would rebuild the table.
// Only where the replicas are not watched must KEDA's word on them be taken.
func (so *scaledObject) trim() {
	so.Status.Conditions = so.Status.Conditions.only(func(c condition) bool {
		return c.Type == "Ready" && c.Status == "False" || c.Type == "Active" && c.Status == "True" && !so.Spec.ScaleTargetRef.IsDeployment()
	})
}

type deployment struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas int                   `json:"replicas"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func (d *deployment) trim() {
	d.Status.Conditions = d.Status.Conditions.only(func(c condition) bool { return c.Type == "ReplicaFailure" && c.Status == "True" })
}

type pod struct {
	Metadata struct {
		Name              string            `json:"name"`
		Labels            map[string]string `json:"labels"`
		CreationTimestamp metav1.Time       `json:"creationTimestamp"`
		DeletionTimestamp *metav1.Time      `json:"deletionTimestamp"`
		Annotations       struct {
			DeletionCost string `json:"controller.kubernetes.io/pod-deletion-cost"`
		} `json:"annotations"`
	} `json:"metadata"`
	Status struct {
		Phase          string      `json:"phase"`
		Conditions     conditions  `json:"conditions"`
		InitContainers []container `json:"initContainerStatuses"`
		Containers     []container `json:"containerStatuses"`
	} `json:"status"`

	// These are filled in by trim.
	Startup catalog.Startup `json:"-"`
	Started time.Time       `json:"-"`
	// VagueBackOff is set if an older kubelet does not say why a pull failed.
	VagueBackOff bool `json:"-"`
}

func (p *pod) ready() bool { return p.Startup.Cause == wait.Unreachable }

// revision returns the hash of the pod's template, as a Deployment or a StatefulSet labels it.
func (p *pod) revision() string {
	return cmp.Or(p.Metadata.Labels["pod-template-hash"], p.Metadata.Labels["controller-revision-hash"])
}

type container struct {
	Name      string         `json:"name"`
	Image     string         `json:"image"`
	Ready     bool           `json:"ready"`
	Restarts  int            `json:"restartCount"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
}

type containerState struct {
	Waiting *struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"waiting"`
	Running *struct {
		StartedAt metav1.Time `json:"startedAt"`
	} `json:"running"`
	Terminated *struct {
		ExitCode   int         `json:"exitCode"`
		Reason     string      `json:"reason"`
		StartedAt  metav1.Time `json:"startedAt"`
		FinishedAt metav1.Time `json:"finishedAt"`
	} `json:"terminated"`
}

type condition struct {
	Type    string      `json:"type"`
	Status  string      `json:"status"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Since   metav1.Time `json:"lastTransitionTime"`
}

type conditions []condition

// find returns the zero condition if there is none of the type.
func (cs conditions) find(kind string) condition {
	if i := slices.IndexFunc(cs, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return cs[i]
	}
	return condition{}
}

func (cs conditions) only(keep func(condition) bool) (kept conditions) {
	for _, c := range cs {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

type service struct {
	Spec struct {
		Ports    []port            `json:"ports"`
		Selector map[string]string `json:"selector"`
	} `json:"spec"`
}

// A port belongs to a Service or an EndpointSlice. The two share its name; its
// number is the Service's in one and the pod's in the other.
type port struct {
	Name        string             `json:"name"`
	Port        int                `json:"port"`
	TargetPort  intstr.IntOrString `json:"targetPort"`
	Protocol    string             `json:"protocol"`
	AppProtocol string             `json:"appProtocol"`
}

type endpointSlice struct {
	Metadata struct {
		Labels struct {
			Service string `json:"kubernetes.io/service-name"`
		} `json:"labels"`
	} `json:"metadata"`
	AddressType string     `json:"addressType"`
	Ports       []port     `json:"ports"`
	Endpoints   []endpoint `json:"endpoints"`
}

type endpoint struct {
	Addresses  []string `json:"addresses"`
	Conditions struct {
		Ready       *bool `json:"ready"`
		Serving     *bool `json:"serving"`
		Terminating bool  `json:"terminating"`
	} `json:"conditions"`
	TargetRef struct {
		Name string `json:"name"`
	} `json:"targetRef"`
}

// state needs both conditions, since publishNotReadyAddresses forces the
// first. Either is true when absent.
func (e endpoint) state() catalog.PodState {
	if c := e.Conditions; (c.Ready == nil || *c.Ready) && (c.Serving == nil || *c.Serving) {
		return catalog.Ready
	}
	return catalog.NotReady
}
