package whatif

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay"
)

// A manifest is a Kubernetes object of any kind.
type manifest struct {
	Kind     string
	Metadata struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Spec  yaml.Node
	Items []manifest // Of a List, as kubectl get writes it.
}

type scaledObjectSpec struct {
	ScaleTargetRef  struct{ Name string } `yaml:"scaleTargetRef"`
	MinReplicaCount int                   `yaml:"minReplicaCount"`
	MaxReplicaCount int                   `yaml:"maxReplicaCount"`
	PollingInterval *int                  `yaml:"pollingInterval"`
	CooldownPeriod  *int                  `yaml:"cooldownPeriod"`
	Advanced        struct {
		HPA struct {
			Behavior struct {
				ScaleUp   scalingRules `yaml:"scaleUp"`
				ScaleDown scalingRules `yaml:"scaleDown"`
			}
		} `yaml:"horizontalPodAutoscalerConfig"`
	}
	Triggers []trigger
}

type scalingRules struct {
	Stabilization *int   `yaml:"stabilizationWindowSeconds"`
	SelectPolicy  string `yaml:"selectPolicy"`
	Policies      []struct {
		Type  string
		Value int
	}
}

type trigger struct {
	Type     string
	Metadata map[string]string
}

// isManifest tells Kubernetes objects from a model file, which has no kind.
func isManifest(data []byte) bool {
	objects, _ := manifests(data) // Whichever parser is chosen reports the error.
	return slices.ContainsFunc(objects, func(m manifest) bool { return m.Kind != "" })
}

// manifests returns the objects in data, up to the first error.
func manifests(data []byte) ([]manifest, error) {
	var objects []manifest
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return objects, err
		}
		objects = append(append(objects, m), m.Items...)
	}
}

func readScaledObjects(cfg *replay.Config, data []byte, defaults model.Defaults) error {
	objects, err := manifests(data)
	if err != nil {
		return err
	}
	cfg.Content.Pools = defaults.Pools
	for _, m := range objects {
		if m.Kind != "ScaledObject" {
			continue
		}
		if err := m.addTo(cfg, defaults); err != nil {
			return fmt.Errorf("ScaledObject %s: %w", m.Metadata.Name, err)
		}
	}
	if len(cfg.Content.Specs) == 0 {
		return errors.New("no ScaledObject has a trigger of type external-push or external")
	}
	return nil
}

func (m *manifest) addTo(cfg *replay.Config, defaults model.Defaults) error {
	var spec scaledObjectSpec
	if err := m.Spec.Decode(&spec); err != nil {
		return err
	}
	ref := model.Ref{Namespace: cmp.Or(m.Metadata.Namespace, "default"), Name: m.Metadata.Name}
	ours := slices.DeleteFunc(spec.Triggers, func(t trigger) bool { return t.Type != "external" && t.Type != "external-push" })
	switch _, seen := cfg.Timers[ref]; {
	case len(ours) == 0:
		return nil
	case len(ours) > 1:
		return errors.New("has several external triggers; keep only Rouse's")
	case seen:
		return errors.New("is defined twice")
	}
	target := model.Target{
		Namespace: ref.Namespace, Name: cmp.Or(spec.ScaleTargetRef.Name, ref.Name),
		MinReplicaCount: spec.MinReplicaCount, MaxReplicaCount: spec.MaxReplicaCount,
	}
	if model.IsKServe(ours[0].Metadata) {
		target.Model = cmp.Or(m.Metadata.Labels["serving.kserve.io/inferenceservice"], strings.TrimSuffix(target.Name, "-predictor"))
	}
	settings, err := model.ParseTrigger(ours[0].Metadata, target, defaults)
	if err != nil {
		return err
	}
	cfg.Content.Specs = append(cfg.Content.Specs, catalog.Spec{Definition: catalog.Definition{Ref: ref, Settings: settings}})

	// What the object leaves out has KEDA's default even in a pool, as it would in the cluster.
	timers, behavior := replay.DefaultTimers, spec.Advanced.HPA.Behavior
	timers.Poll = secondsOr(spec.PollingInterval, timers.Poll)
	timers.Cooldown = secondsOr(spec.CooldownPeriod, timers.Cooldown)
	timers.Stabilization = secondsOr(behavior.ScaleDown.Stabilization, timers.Stabilization)
	timers.Polled = ours[0].Type == "external"
	timers.QuickScaleUp = behavior.ScaleUp.reaches(settings.MaxReplicas)
	cfg.Timers[ref] = timers
	return nil
}

func secondsOr(seconds *int, fallback time.Duration) time.Duration {
	if seconds == nil {
		return fallback
	}
	return time.Duration(*seconds) * time.Second
}

// reaches reports whether the rules let one replica become so many in one step.
func (r scalingRules) reaches(replicas int) bool {
	wide := 0
	for _, p := range r.Policies {
		if p.Type == "Pods" && 1+p.Value >= replicas || p.Type == "Percent" && 100+p.Value >= 100*replicas {
			wide++
		}
	}
	return wide > 0 && r.SelectPolicy != "Disabled" && (r.SelectPolicy != "Min" || wide == len(r.Policies))
}
