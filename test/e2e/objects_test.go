//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/test/rig"
)

// objects are the documents of a YAML file, for a test to adjust and create.
type objects []*unstructured.Unstructured

func parseObjects(t *testing.T, text string) objects {
	t.Helper()
	var all objects
	for document := range strings.SplitSeq(text, "\n---\n") {
		o := new(unstructured.Unstructured)
		require.NoError(t, yaml.UnmarshalStrict([]byte(document), o))
		all = append(all, o)
	}
	return all
}

func examplesDir() string { return filepath.Join(shared.Root, "deploy", "examples") }

// example returns a file of deploy/examples as it is shipped.
func example(t *testing.T, name string) objects {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(examplesDir(), name))
	require.NoError(t, err)
	return parseObjects(t, string(text))
}

func (all objects) ofKind(kind string) objects {
	var found objects
	for _, o := range all {
		if o.GetKind() == kind {
			found = append(found, o)
		}
	}
	return found
}

// at returns the fields at a path of keys and indexes, adding the keys that are missing.
func at(o *unstructured.Unstructured, path ...any) rig.Fields {
	var node any = o.Object
	for _, step := range path {
		switch step := step.(type) {
		case int:
			node = node.([]any)[step]
		case string:
			fields := node.(rig.Fields)
			if fields[step] == nil {
				fields[step] = rig.Fields{}
			}
			node = fields[step]
		}
	}
	return node.(rig.Fields)
}

// settingsOf returns the metadata of a ScaledObject's trigger.
func settingsOf(o *unstructured.Unstructured) rig.Fields {
	return at(o, "spec", "triggers", 0, "metadata")
}

// simulate sets how the Deployments' pods behave. Package cluster lists the keys.
func (all objects) simulate(key, value string) objects {
	for _, o := range all.ofKind("Deployment") {
		at(o, "spec", "template", "metadata", "annotations")["fake.rouse.test/"+key] = value
	}
	return all
}

// hurry gives the ScaledObjects the short timers of a [rig.Model]. What remains
// is the install's --window.
func (all objects) hurry() objects {
	for _, o := range all.ofKind("ScaledObject") {
		spec := at(o, "spec")
		spec["pollingInterval"], spec["cooldownPeriod"] = 1, rig.Cooldown
		at(o, "spec", "advanced", "horizontalPodAutoscalerConfig", "behavior", "scaleDown")["stabilizationWindowSeconds"] = 0
		delete(settingsOf(o), "idleTimeout")
	}
	return all
}

func (all objects) json(t *testing.T) string {
	t.Helper()
	list, err := json.Marshal(rig.Fields{"apiVersion": "v1", "kind": "List", "items": all})
	require.NoError(t, err)
	return string(list)
}

// createIn creates objects for the length of the test, with their triggers
// pointed at its Rouse.
func (f fixture) createIn(namespace string, all objects) {
	f.t.Helper()
	for _, o := range all.ofKind("ScaledObject") {
		require.Equal(f.t, "rouse-scaler.rouse:50051", settingsOf(o)["scalerAddress"])
		settingsOf(o)["scalerAddress"] = f.ScalerAddress()
	}
	list := all.json(f.t)
	f.t.Cleanup(func() {
		_, err := shared.Kubectl(context.Background(), list, "delete", "--namespace="+namespace, "--filename=-", "--ignore-not-found", "--wait=false")
		assert.NoError(f.t, err)
	})
	_, err := shared.Kubectl(f.t.Context(), list, "create", "--namespace="+namespace, "--filename=-")
	require.NoError(f.t, err)
}

// create is createIn for the test's namespace. It waits until Rouse and KEDA
// have taken up the models.
func (f fixture) create(all objects) {
	f.t.Helper()
	f.createIn(f.Namespace, all)
	for _, o := range all.ofKind("ScaledObject") {
		require.NoError(f.t, f.AwaitModel(f.t.Context(), o.GetName()))
	}
}

// installCRDs makes the cluster know the kinds in testdata/crds.yaml.
var installCRDs = sync.OnceValue(func() error {
	const file = "--filename=testdata/crds.yaml"
	if _, err := shared.Kubectl(context.Background(), "", "create", file); err != nil {
		return err
	}
	_, err := shared.Kubectl(context.Background(), "", "wait", "--for=condition=Established", "--timeout="+rig.Patience.String(), file)
	return err
})
