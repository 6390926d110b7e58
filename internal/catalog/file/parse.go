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
	entryKeys = []string{"name", "namespace", "endpoints"}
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
	var models *yaml.Node
	for _, f := range top {
		switch f.Key {
		case "models":
			models = f.Value
		case "pools":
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
	return content, errors.Join(errs...)
}

func parseEntry(node *yaml.Node, defaults model.Defaults) (catalog.Entry, error) {
	spec := catalog.Entry{Status: catalog.Status{Static: true}}
	fields, err := yamlnode.Fields(node)
	if err != nil {
		return spec, err
	}
	var errs []error
	settings, lines := map[string]string{}, map[string]int{}
	known, command := slices.Concat(entryKeys, model.CommandKeys, model.Keys()), new(model.Command)
	for _, f := range fields {
		if lines[f.Key] = f.Line; slices.Contains(model.CommandKeys, f.Key) {
			errs = append(errs, parseCommandKey(command, f, defaults))
			continue
		}
		text, err := valueText(f.Value, slices.Contains(listKeys, f.Key))
		switch {
		case !slices.Contains(known, f.Key):
			err = model.UnknownKey(f.Key, known)
		case err != nil:
		case f.Key == "name":
			spec.Ref.Name, err = model.ParseName(text)
		case f.Key == "namespace":
			spec.Ref.Namespace, err = model.ParseLabel(text)
		case f.Key == "endpoints":
			spec.Status.Pods, err = parseEndpoints(text)
		case slices.Contains(clusterKeys, f.Key):
			err = errors.New("has no effect in a file; list the addresses under endpoints")
		default:
			settings[f.Key] = text
		}
		if err != nil {
			errs = append(errs, f.Errorf("%w", &model.SettingError{Key: f.Key, Value: text, Err: err}))
		}
	}
	if lines["model"] == 0 && lines["name"] == 0 {
		errs = append(errs, yamlnode.Errorf(node.Line, "the entry needs a model"))
	}

	spec.Ref.Namespace = cmp.Or(spec.Ref.Namespace, "default")
	spec.Ref.Name = cmp.Or(spec.Ref.Name, settings["model"])
	spec.Settings, err = model.Parse(settings, model.Target{Namespace: spec.Ref.Namespace, Name: spec.Ref.Name}, defaults)
	if bad, ok := errors.AsType[model.SettingErrors](err); ok {
		for _, e := range bad {
			errs = append(errs, yamlnode.Errorf(lines[e.Key], "%w", e))
		}
	}
	if err = errors.Join(errs...); err == nil && defaults.RunsCommands {
		err = checkCommand(&spec, command, defaults.Pools, lines, node.Line)
	}
	return spec, err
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
