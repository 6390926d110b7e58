package replay

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// isManifest tells Kubernetes objects from a model file, which has no kind.
func isManifest(data []byte) bool {
	roots, _ := yamlnode.Documents(data) // Whichever parser is chosen reports the error.
	return slices.ContainsFunc(roots, func(root *yaml.Node) bool { return yamlnode.Text(root, "kind") != "" })
}

func readScaledObjects(cfg *sim.Config, data []byte, defaults model.Defaults) error {
	roots, err := yamlnode.Documents(data)
	if err != nil {
		return err
	}
	cfg.Content.Pools = defaults.Pools
	for _, root := range scaledobject.Unlist(roots) {
		if yamlnode.Text(root, "kind") != "ScaledObject" {
			continue
		}
		o, err := scaledobject.DecodeLoosely(root, "default")
		if err == nil {
			err = addObject(cfg, o, defaults)
		}
		if err != nil {
			return fmt.Errorf("ScaledObject %s: %w", o.Name, err)
		}
	}
	if len(cfg.Content.Entries) == 0 {
		return errors.New("no ScaledObject has a trigger of type external-push or external")
	}
	return nil
}

func addObject(cfg *sim.Config, o *scaledobject.Object, defaults model.Defaults) error {
	var claims scaledobject.Claims // With no install to ask, any external trigger is Rouse's.
	for _, t := range o.Spec.Triggers {
		host, _ := scaledobject.SplitAddress(t.Metadata[model.AddressKey])
		claims = append(claims, host)
	}
	ref, spec, reading := o.Ref(), &o.Spec, o.Read(claims, defaults)
	switch _, seen := cfg.Timers[ref]; {
	case reading == nil:
		return nil
	case seen:
		return errors.New("is defined twice")
	case reading.Err() != nil:
		return reading.Err()
	}
	cfg.Content.Entries = append(cfg.Content.Entries, catalog.Entry{Spec: catalog.Spec{
		Ref: ref, Settings: reading.Settings, Scale: catalog.Scale{Down: reading.ScaleDown}, Orders: model.Orders{Schedules: reading.Schedules},
	}})

	// What the object leaves out has KEDA's default even in a pool, as it would in the cluster.
	timers, behavior := sim.DefaultTimers, spec.Advanced.HPA.Behavior
	timers.Timers = spec.Timers()
	timers.Polled = spec.Triggers[reading.Trigger].Type == "external"
	timers.QuickScaleUp = reaches(behavior.ScaleUp, reading.Settings.MaxReplicas)
	cfg.Timers[ref] = timers
	return nil
}

// reaches reports whether the rules let one replica become so many in one step.
func reaches(r scaledobject.Rules, replicas int) bool {
	wide := 0
	for _, p := range r.Policies {
		if p.Type == "Pods" && 1+p.Value >= replicas || p.Type == "Percent" && 100+p.Value >= 100*replicas {
			wide++
		}
	}
	return wide > 0 && r.SelectPolicy != "Disabled" && (r.SelectPolicy != "Min" || wide == len(r.Policies))
}
