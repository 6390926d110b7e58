package file

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	// entryKeys are those of an entry that are not settings.
	entryKeys = []string{"name", "namespace", "endpoints", minReplicasKey}
	// clusterKeys are the settings that only make sense with a Service.
	clusterKeys = []string{"service", "port", "via"}
	listKeys    = []string{"endpoints", "aliases", "renamedAliases", "hosts", "routes"}
)

// Parse reads a model file. Each error is a *yamlnode.Error, and the specs are
// in the order of the entries.
func Parse(data []byte, defaults model.Defaults) (content catalog.Content, err error) {
	root, err := document(data)
	if err != nil {
		return content, err
	}
	top, err := yamlnode.Fields(root)
	if err != nil {
		return content, err
	}
	if line, is := isOfLlamaSwap(root); is {
		return content, yamlnode.Errorf(line, "this is a file of llama-swap; "+
			"the table in docs/serve.md#from-llama-swap says what Rouse calls each of its keys")
	}
	var models *yaml.Node
	for _, f := range top {
		switch {
		case strings.HasPrefix(f.Key, "x-"): // A home for anchors.
		case f.Key == "models":
			models = f.Value
		case f.Key == "pools":
			defaults.Pools, err = parsePools(f.Value, defaults.Pools, defaults.RunsCommands)
		default:
			err = f.Errorf("%s: %w", f.Key, model.UnknownKey(f.Key, []string{"models", "pools"}))
		}
		if err != nil {
			return content, err
		}
	}
	if models == nil {
		return content, yamlnode.Errorf(root.Line, `the file has no models; write "models: []" if that is meant`)
	}
	return parseModels(models, defaults)
}

// isOfLlamaSwap reports whether models is a map of entries that have a cmd.
func isOfLlamaSwap(root *yaml.Node) (line int, is bool) {
	models, line := yamlnode.Find(root, "models")
	if models == nil {
		return 0, false
	}
	entries, _ := yamlnode.Fields(models) // A list has none.
	return line, slices.ContainsFunc(entries, func(entry yamlnode.Field) bool {
		cmd, _ := yamlnode.Find(entry.Value, "cmd")
		return cmd != nil
	})
}

func document(data []byte) (*yaml.Node, error) {
	switch roots, err := yamlnode.Documents(data); {
	case len(roots) > 1:
		return nil, yamlnode.Errorf(roots[1].Line, "a second YAML document; list all models in the first")
	case err != nil:
		return nil, err
	case len(roots) == 0:
		// More likely a write that went wrong than a wish to drop every model.
		return nil, yamlnode.Errorf(1, `the file is empty; write "models: []" to have no models`)
	default:
		return roots[0], nil
	}
}

func parseModels(list *yaml.Node, defaults model.Defaults) (catalog.Content, error) {
	content := catalog.Content{Pools: defaults.Pools}
	if list.Kind != yaml.SequenceNode {
		return content, yamlnode.Errorf(list.Line, `models: want a list, each item starting with "- model:", or []`)
	}
	var errs []error
	lines := map[model.Ref]int{}
	for _, node := range list.Content {
		spec, err := parseEntry(node, defaults)
		switch {
		case err != nil:
			errs = append(errs, err)
		case lines[spec.Ref] > 0:
			errs = append(errs, yamlnode.Errorf(node.Line, "%q is already defined on line %d; variants of a model each need a name", spec.Ref.Name, lines[spec.Ref]))
		default:
			lines[spec.Ref] = node.Line
			content.Entries = append(content.Entries, spec)
		}
	}
	if errs == nil {
		for o := range catalog.Preview(content).Workloads() {
			if o.Invalid != nil {
				errs = append(errs, yamlnode.Errorf(lines[o.Ref], "%w", o.Invalid))
			}
		}
	}
	if errs == nil {
		return content, checkMinimums(content, lines)
	}
	return content, errors.Join(errs...)
}

// A draft is an entry whose keys are being read.
type draft struct {
	catalog.Entry
	command     model.Command
	minReplicas int
	settings    map[string]string
	lines       map[string]int // By key.
}

func parseEntry(node *yaml.Node, defaults model.Defaults) (catalog.Entry, error) {
	fields, err := yamlnode.Fields(node)
	if err != nil {
		return catalog.Entry{}, err
	}
	d := draft{settings: map[string]string{}, lines: map[string]int{}}
	d.Status.Static = true
	var errs []error
	for _, f := range fields {
		errs = append(errs, d.read(f, defaults))
	}
	if d.lines["model"] == 0 && d.lines["name"] == 0 {
		errs = append(errs, yamlnode.Errorf(node.Line, "the entry needs a model"))
	}
	d.Ref.Namespace = cmp.Or(d.Ref.Namespace, "default")
	d.Ref.Name = cmp.Or(d.Ref.Name, d.settings["model"])

	err = errors.Join(append(errs, d.parseSettings(defaults)...)...)
	if err == nil && defaults.RunsCommands {
		err = checkCommand(&d.Entry, &d.command, defaults.Pools, d.lines, node.Line)
	}
	return d.Entry, err
}

func (d *draft) read(f yamlnode.Field, defaults model.Defaults) error {
	d.lines[f.Key] = f.Line
	if slices.Contains(model.CommandKeys, f.Key) {
		return parseCommandKey(&d.command, f, defaults)
	}
	known := slices.Concat(entryKeys, model.CommandKeys, model.Keys())
	text, err := valueText(f.Value, slices.Contains(listKeys, f.Key))
	switch {
	case !slices.Contains(known, f.Key):
		err = unknownKey(f.Key, defaults)
		if strings.Contains(text, " ") { // It may be a command, with a key in it.
			return f.Errorf("%s: %w", f.Key, err)
		}
	case err != nil:
	case f.Key == "name":
		d.Ref.Name, err = model.ParseName(text)
	case f.Key == "namespace":
		d.Ref.Namespace, err = model.ParseLabel(text)
	case f.Key == "endpoints":
		d.Status.Pods, err = parseEndpoints(text)
	case f.Key == minReplicasKey:
		d.minReplicas, err = parseMinReplicas(text, defaults)
	case slices.Contains(clusterKeys, f.Key):
		err = errors.New("has no effect in a file; list the addresses under endpoints")
	default:
		d.settings[f.Key] = text
	}
	if err != nil {
		return f.Errorf("%w", &model.SettingError{Key: f.Key, Value: text, Err: err})
	}
	return nil
}

// kedaNames has the keys of a model file by those of a ScaledObject that mean the same.
var kedaNames = map[string]string{"minReplicaCount": minReplicasKey, "maxReplicaCount": "maxReplicas"}

// unknownKey offers only the keys that this program takes in a file.
func unknownKey(key string, defaults model.Defaults) error {
	valid := slices.DeleteFunc(slices.Concat(entryKeys, model.CommandKeys, model.Keys()), func(known string) bool {
		serveOnly := known == minReplicasKey || slices.Contains(model.CommandKeys, known)
		return slices.Contains(clusterKeys, known) || serveOnly && !defaults.RunsCommands
	})
	return model.UnknownKey(cmp.Or(kedaNames[key], key), valid)
}

func (d *draft) parseSettings(defaults model.Defaults) (errs []error) {
	defaults.MaxReplicas = max(defaults.MaxReplicas, d.minReplicas)
	target := model.Target{Namespace: d.Ref.Namespace, Name: d.Ref.Name, MinReplicaCount: d.minReplicas}
	var err error
	d.Settings, err = model.Parse(d.settings, target, defaults)
	d.Settings.MinReplicas = d.minReplicas
	if bad, ok := errors.AsType[model.SettingErrors](err); ok {
		for _, e := range bad {
			errs = append(errs, yamlnode.Errorf(d.lines[e.Key], "%w", e))
		}
	}
	if d.minReplicas > d.Settings.MaxReplicas {
		errs = append(errs, yamlnode.Errorf(d.lines[minReplicasKey],
			"%s: is above the maxReplicas of %d", minReplicasKey, d.Settings.MaxReplicas))
	}
	return errs
}

func parseEndpoints(text string) ([]catalog.Pod, error) {
	var pods []catalog.Pod
	for _, addr := range model.ParseList(text) {
		host, port, err := net.SplitHostPort(addr)
		n, _ := strconv.ParseUint(port, 10, 64)
		if err != nil || host == "" || strings.ContainsAny(host, "/@ ") || n < 1 || n > 65535 {
			return nil, fmt.Errorf("want host:port, such as 127.0.0.1:8000, not %q", addr)
		}
		if pod := (catalog.Pod{Name: addr, Addr: addr, State: catalog.Ready}); !slices.Contains(pods, pod) {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// valueText returns a value as a trigger's metadata would spell it.
func valueText(value *yaml.Node, list bool) (string, error) {
	switch {
	case value.Tag == "!!null":
		return "", nil
	case value.Kind == yaml.ScalarNode:
		return strings.TrimSpace(value.Value), nil
	case value.Kind != yaml.SequenceNode || !list:
		return "", errors.New("want a single value")
	}
	items := make([]string, len(value.Content))
	for i, item := range value.Content {
		if item = yamlnode.Resolve(item); item.Kind != yaml.ScalarNode || strings.Contains(item.Value, ",") {
			return "", fmt.Errorf("item %d is not a plain value without commas", i+1)
		}
		items[i] = item.Value
	}
	return strings.Join(items, ","), nil
}
