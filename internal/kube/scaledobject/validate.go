package scaledobject

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const hpaPrefix = "keda-hpa-"

// MaxNameLength is that of the longest name from which KEDA can make one for the HPA.
const MaxNameLength = validation.DNS1123LabelMaxLength - len(hpaPrefix)

// HPAName returns the name of the HPA that KEDA makes for the object.
func (o *Object) HPAName() string { return cmp.Or(o.Spec.Advanced.HPA.Name, hpaPrefix+o.Name) }

// validate returns what the cluster would refuse in a manifest, beyond the types that
// decodeFields has checked. The rules are those of KEDA 2.20's CRD, admission webhook
// and operator, and the API server's for the HPA that KEDA makes.
func (o *Object) validate(root *yaml.Node) error {
	var errs []error
	top := cursor{root: root, errs: &errs}
	if top.at("apiVersion").text() != APIVersion {
		top.at("apiVersion").reject("want %s", APIVersion)
	}
	if top.at("kind").text() != "ScaledObject" {
		top.at("kind").reject("want ScaledObject")
	}
	o.validateMetadata(top.at("metadata"))

	spec := top.at("spec")
	validateTarget(spec.at("scaleTargetRef"), o.Spec.ScaleTargetRef)
	o.Spec.validateCounts(spec)
	o.Spec.validateTriggers(spec.at("triggers"))
	o.Spec.validateFallback(spec.at("fallback"))
	spec.at("advanced", "restoreToOriginalReplicaCount").decode(new(bool))
	validateModifiers(spec.at("advanced", "scalingModifiers"))
	validateHPA(spec.at("advanced", "horizontalPodAutoscalerConfig"))
	return errors.Join(errs...)
}

func (o *Object) validateMetadata(c cursor) {
	var meta struct {
		Name         string            `json:"name"`
		GenerateName string            `json:"generateName"`
		Namespace    string            `json:"namespace"`
		Labels       map[string]string `json:"labels"`
		Annotations  map[string]string `json:"annotations"`
		Finalizers   []string          `json:"finalizers"`
		// These are in what kubectl get prints.
		Owners        unread `json:"ownerReferences"`
		UID           unread `json:"uid"`
		Version       unread `json:"resourceVersion"`
		Generation    unread `json:"generation"`
		Created       unread `json:"creationTimestamp"`
		Deleted       unread `json:"deletionTimestamp"`
		Grace         unread `json:"deletionGracePeriodSeconds"`
		ManagedFields unread `json:"managedFields"`
		SelfLink      unread `json:"selfLink"`
	}
	c.decode(&meta)
	switch name := c.at("name"); {
	case o.Name == "":
		c.reject("needs a name")
	case len(o.Name) > validation.DNS1123LabelMaxLength:
		name.reject("has %d characters, and KEDA puts it in a label; shorten it to %d", len(o.Name), MaxNameLength)
	case len(o.Name) > MaxNameLength && o.Spec.Advanced.HPA.Name == "":
		name.reject("has %d characters, too many for KEDA to name the HPA after it; shorten it to %d, or set advanced.horizontalPodAutoscalerConfig.name", len(o.Name), MaxNameLength)
	default:
		name.conform(validation.IsDNS1123Subdomain)
	}
	c.at("namespace").conform(validation.IsDNS1123Label)

	report := func(at cursor, errs field.ErrorList) {
		for _, e := range errs {
			at.reject("%s", e.ErrorBody())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(meta.Labels)) {
		report(c.at("labels", key), metav1validation.ValidateLabels(map[string]string{key: meta.Labels[key]}, nil))
	}
	report(c.at("annotations"), apivalidation.ValidateAnnotations(meta.Annotations, nil))
	report(c.at("finalizers"), apivalidation.ValidateFinalizers(meta.Finalizers, nil))

	const paused = "autoscaling.keda.sh/paused-replicas"
	if text, set := meta.Annotations[paused]; set {
		if n, err := strconv.ParseInt(text, 10, 32); err != nil || n < 0 {
			c.at("annotations", paused).reject("%q: want a whole number of 0 or more", text)
		}
	}
}

// builtInScalable has the kinds of Kubernetes' own that have /scale, by group. KEDA
// finds a kind in lower case too.
var builtInScalable = map[string][]string{"apps": {"Deployment", "StatefulSet", "ReplicaSet"}, "": {"ReplicationController"}}

func validateTarget(c cursor, target Target) {
	if target.Name == "" {
		c.reject("needs the name of the workload")
	}
	c.at("name").conform(validation.IsDNS1123Subdomain)
	c.at("envSourceContainerName").decode(new(string))

	target = target.WithDefaults()
	gv, err := schema.ParseGroupVersion(target.APIVersion)
	scalable := slices.ContainsFunc(builtInScalable[gv.Group], func(kind string) bool { return target.Kind == kind || target.Kind == strings.ToLower(kind) })
	if custom := strings.Contains(gv.Group, "."); err != nil || !custom && !scalable {
		c.reject("%s has no kind %s that can be scaled; give the workload's own apiVersion and kind", target.APIVersion, target.Kind)
	}
}

func (s *Spec) validateCounts(c cursor) {
	c.at("pollingInterval").atLeast(1)
	c.at("maxReplicaCount").atLeast(1)
	for _, key := range []string{"cooldownPeriod", "initialCooldownPeriod", "idleReplicaCount", "minReplicaCount"} {
		c.at(key).atLeast(0)
	}
	least := c.at("minReplicaCount")
	if most := cmp.Or(s.MaxReplicaCount, DefaultMaxReplicaCount); most > 0 && s.MinReplicaCount > most {
		least.reject("%d is above the maxReplicaCount of %d; lower the one or raise the other", s.MinReplicaCount, most)
	}
	// KEDA compares it with the HPA's minimum, which is 1 for a stated 0.
	switch idle := s.IdleReplicaCount; {
	case idle == nil:
	case least.node() == nil:
		c.at("idleReplicaCount").reject("needs a minReplicaCount above it; set one, or remove this")
	case *idle >= max(s.MinReplicaCount, 1):
		c.at("idleReplicaCount").reject("%d is not below the minReplicaCount of %d; lower it, or remove it", *idle, s.MinReplicaCount)
	}
}

func (s *Spec) validateFallback(c cursor) {
	if c.node() == nil {
		return
	}
	var fallback struct {
		FailureThreshold int    `json:"failureThreshold"`
		Replicas         int    `json:"replicas"`
		Behavior         string `json:"behavior"`
	}
	if !c.decode(&fallback) {
		return
	}
	c.require("failureThreshold", "replicas")
	c.at("failureThreshold").atLeast(0)
	c.at("replicas").atLeast(0)
	c.at("behavior").oneOf("static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower", "scalingModifiers")
	switch {
	case s.Advanced.Modifiers.Formula != "":
	case fallback.Behavior == "scalingModifiers":
		c.at("behavior").reject("scalingModifiers needs a formula; add one, or choose another behavior")
	case s.hasOnlyResourceTriggers():
		c.reject("needs a trigger other than cpu and memory; add one, or remove this")
	}
}

// validateModifiers leaves the formula's own syntax to the caller, so that the servers
// need not link its compiler.
func validateModifiers(c cursor) {
	c.at("metricType").oneOf("AverageValue", "Value")
	c.at("activationTarget").decode(new(string))
	var target string
	if !c.at("target").decode(&target) {
		return
	}
	formula := c.at("formula").text()
	// The HPA's target is in thousandths.
	switch n, err := strconv.ParseFloat(target, 64); {
	case formula+target+c.at("activationTarget").text()+c.at("metricType").text() == "":
	case formula == "":
		c.reject("needs a formula")
	case err != nil || n < 0.001:
		c.at("target").reject("%q: want a number above zero", target)
	}
}

func validateHPA(c cursor) {
	if name := c.at("name"); len(name.text()) > validation.DNS1123LabelMaxLength {
		name.reject("has %d characters; shorten it to %d", len(name.text()), validation.DNS1123LabelMaxLength)
	} else {
		name.conform(validation.IsDNS1123Subdomain)
	}
	for _, direction := range []string{"scaleUp", "scaleDown"} {
		rules := c.at("behavior", direction)
		rules.at("stabilizationWindowSeconds").between(0, 3600)
		rules.at("selectPolicy").oneOf("Max", "Min", "Disabled")
		for _, policy := range rules.at("policies").items() {
			policy.require("type", "value", "periodSeconds")
			policy.at("type").oneOf("Pods", "Percent")
			policy.at("value").atLeast(1)
			policy.at("periodSeconds").between(1, 1800)
		}
		// The CRD takes a whole number or text, but no fraction.
		if tolerance := rules.at("tolerance"); tolerance.node() != nil {
			if q, err := resource.ParseQuantity(tolerance.text()); err != nil || q.Sign() < 0 {
				tolerance.reject(`%q: want a quantity of 0 or more, such as "0.05"`, tolerance.text())
			} else if _, whole := tolerance.integer(); !whole {
				tolerance.decode(new(string))
			}
		}
	}
}
