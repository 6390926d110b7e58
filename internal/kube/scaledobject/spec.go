// Package scaledobject says what a KEDA ScaledObject means to Rouse, wherever
// it was read from. It does no I/O.
package scaledobject

import (
	"cmp"
	"strings"
)

// Spec has a field for every key that KEDA takes, so that a misspelt one can
// be told. Those that Rouse does not read take no memory.
type Spec struct {
	ScaleTargetRef        Target    `json:"scaleTargetRef"`
	MinReplicaCount       int       `json:"minReplicaCount"`
	MaxReplicaCount       int       `json:"maxReplicaCount"`
	IdleReplicaCount      *int      `json:"idleReplicaCount"`
	PollingInterval       *int      `json:"pollingInterval"`
	CooldownPeriod        *int      `json:"cooldownPeriod"`
	InitialCooldownPeriod int       `json:"initialCooldownPeriod"`
	Advanced              Advanced  `json:"advanced"`
	Fallback              unread    `json:"fallback"`
	Triggers              []Trigger `json:"triggers"`
}

// A Target is the workload that an autoscaler scales.
type Target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Container  unread `json:"envSourceContainerName"`
}

// WithDefaults fills in what KEDA assumes.
func (t Target) WithDefaults() Target {
	return Target{APIVersion: cmp.Or(t.APIVersion, "apps/v1"), Kind: cmp.Or(t.Kind, "Deployment"), Name: t.Name}
}

// IsDeployment reports whether the target is an ordinary Deployment.
func (t Target) IsDeployment() bool { return t.Same(Target{Name: t.Name}) }

// Same reports whether two targets of one namespace are one object.
func (t Target) Same(other Target) bool {
	group := func(t Target) string { return t.APIVersion[:strings.LastIndex(t.APIVersion, "/")+1] }
	t, other = t.WithDefaults(), other.WithDefaults()
	return t.Name == other.Name && t.Kind == other.Kind && group(t) == group(other)
}

// Advanced holds what KEDA passes on to the HPA.
type Advanced struct {
	Restore   unread `json:"restoreToOriginalReplicaCount"`
	Modifiers struct {
		Formula          string `json:"formula"`
		Target           unread `json:"target"`
		ActivationTarget unread `json:"activationTarget"`
		MetricType       string `json:"metricType"`
	} `json:"scalingModifiers"`
	HPA struct {
		Name     string `json:"name"`
		Behavior struct {
			ScaleUp   Rules `json:"scaleUp"`
			ScaleDown Rules `json:"scaleDown"`
		} `json:"behavior"`
	} `json:"horizontalPodAutoscalerConfig"`
}

// Rules bound the HPA's steps in one direction.
type Rules struct {
	Tolerance     unread `json:"tolerance"`
	Stabilization *int   `json:"stabilizationWindowSeconds"`
	SelectPolicy  string `json:"selectPolicy"`
	Policies      []struct {
		Type          string `json:"type"`
		Value         int    `json:"value"`
		PeriodSeconds int    `json:"periodSeconds"`
	} `json:"policies"`
}

func (r Rules) stated() bool {
	return r.Stabilization != nil || r.SelectPolicy != "" || r.Policies != nil
}

// A Trigger is one source of KEDA's numbers.
type Trigger struct {
	Name           unread            `json:"name"`
	Cached         bool              `json:"useCachedMetrics"`
	Type           string            `json:"type"`
	MetricType     string            `json:"metricType"`
	Metadata       map[string]string `json:"metadata"`
	Authentication struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"authenticationRef"`
}

// IsExternal reports whether the trigger is of a type that Rouse can answer.
func (t Trigger) IsExternal() bool { return t.Type == "external" || t.Type == "external-push" }

type unread struct{}

func (*unread) UnmarshalJSON([]byte) error { return nil }
