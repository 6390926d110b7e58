package scaffold

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// An Existing is a ScaledObject in the cluster, with the fields that Rouse does not read too.
type Existing struct {
	scaledobject.Object
	fields fields
}

type fields = map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (e *Existing) UnmarshalJSON(data []byte) error {
	return errors.Join(json.Unmarshal(data, &e.Object), json.Unmarshal(data, &e.fields))
}

// ownTrigger returns the index of the first trigger that is not a schedule, or -1.
func (e *Existing) ownTrigger() int {
	return slices.IndexFunc(e.Spec.Triggers, func(t scaledobject.Trigger) bool { return t.Type != "cron" })
}

// authored returns a copy of the fields, without those that Kubernetes, kubectl and KEDA maintain.
func (e *Existing) authored() fields {
	u := unstructured.Unstructured{Object: runtime.DeepCopyJSON(e.fields)}
	delete(u.Object, "status")
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(u.Object, "metadata", key)
	}
	unstructured.RemoveNestedField(u.Object, "metadata", "labels", "scaledobject.keda.sh/name")
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool { return name == "finalizer.keda.sh" }))
	return u.Object
}

// orders are the annotations of "rouse wake" and "rouse sleep". In a manifest, each apply would give them again.
var orders = []string{"rouse/wake-until", "rouse/wake-replicas", "rouse/sleep"}

// A merger adds to a new manifest what only the existing object has, and notes every difference.
type merger struct {
	*Plan
	ownTrigger int
	kept       []string
}

func (p *Plan) carryOver(manifest *yaml.Node, e *Existing) error {
	m := merger{Plan: p, ownTrigger: e.ownTrigger()}
	if err := m.mapping(manifest, e.authored(), ""); err != nil {
		return err
	}
	if m.kept != nil {
		p.notef("the output keeps these from the ScaledObject %s: %s", p.Name, strings.Join(m.kept, ", "))
	}
	return nil
}

func (m *merger) mapping(to *yaml.Node, from fields, parent string) error {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if err := m.field(to, key, from[key], strings.TrimPrefix(parent+"."+key, ".")); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) field(to *yaml.Node, key string, old any, path string) error {
	planned, _ := yamlnode.Find(to, key)
	inner, isMapping := old.(fields)
	list, isList := old.([]any)
	switch {
	case old == nil, isList && len(list) == 0:
	case path == "spec.triggers":
		return m.triggers(planned, list)
	case path == "trigger.metadata":
		m.noteChangedSettings(inner)
	case path == "spec.idleReplicaCount" && planned == nil:
		m.notef("this drops the idleReplicaCount of %v, which is not below the minimum", old)
	case path == "trigger.metricType" && old != "AverageValue":
		m.notef("this drops the trigger's metricType of %v, as Rouse needs the default", old)
	case path == "metadata.annotations."+key && slices.Contains(orders, key):
		m.notef("the output leaves out the annotation %s, which is an order and no setting", key)
	case isMapping && planned != nil:
		return m.mapping(planned, inner, path)
	case isMapping:
		added := &yaml.Node{Kind: yaml.MappingNode}
		err := m.mapping(added, inner, path)
		if added.Content != nil {
			to.Content = append(to.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, added)
		}
		return err
	case planned == nil:
		var pair yaml.Node
		err := pair.Encode(fields{key: old})
		to.Content, m.kept = append(to.Content, pair.Content...), append(m.kept, path)
		return err
	default:
		return m.noteChange(planned, old, path)
	}
	return nil
}

// triggers keeps the schedules, and the order.
func (m *merger) triggers(to *yaml.Node, from []any) error {
	own := to.Content[0]
	if err := to.Encode(from); err != nil {
		return err
	}
	if to.Content[m.ownTrigger] = own; len(from) > 1 {
		m.kept = append(m.kept, "each cron trigger")
	}
	old, _ := from[m.ownTrigger].(fields)
	return m.mapping(own, old, "trigger")
}

func (m *merger) noteChange(planned *yaml.Node, old any, path string) error {
	var value any
	if err := planned.Decode(&value); err != nil {
		return err
	}
	before, err1 := json.Marshal(old)
	after, err2 := json.Marshal(value)
	if !bytes.Equal(before, after) {
		m.notef("this changes %s from %s to %s", path, before, after)
	}
	return errors.Join(err1, err2)
}

// noteChangedSettings says which of the present settings the plan would change.
func (m *merger) noteChangedSettings(present fields) {
	for _, key := range slices.Sorted(maps.Keys(present)) {
		planned, flag := m.Settings[key], "--set"
		if key == model.AddressKey {
			planned, flag = m.Address, "--scaler-address"
		}
		if present[key] != planned {
			m.notef("this replaces the ScaledObject %s, which has %s: %q; to keep that, give it with %s", m.Name, key, present[key], flag)
		}
	}
}
