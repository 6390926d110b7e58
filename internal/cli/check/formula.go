package check

import (
	"strings"

	"github.com/expr-lang/expr"
	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
)

// compileFormula tries the formula of scalingModifiers as KEDA does before it takes
// one: with -1 for each trigger that has a name.
func compileFormula(root *yaml.Node, spec *scaledobject.Spec) error {
	formula := spec.Advanced.Modifiers.Formula
	if formula == "" {
		return nil
	}
	metrics := map[string]float64{}
	for i, t := range spec.Triggers {
		if name := yamlnode.Text(root, append([]string{"spec"}, scaledobject.TriggerPath(i, "name")...)...); name != "" && !t.IsResource() {
			metrics[name] = -1
		}
	}
	program, err := expr.Compile("float("+formula+")", expr.Env(metrics))
	if err == nil {
		_, err = expr.Run(program, metrics)
	}
	if err == nil {
		return nil
	}
	_, line := yamlnode.Find(root, "spec", "advanced", "scalingModifiers", "formula")
	reason, _, _ := strings.Cut(err.Error(), " (1:") // The position is not in the user's text.
	return yamlnode.Errorf(line, "formula: %s; make it a number from the names of the triggers, other than cpu and memory", reason)
}
