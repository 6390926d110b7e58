package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	// entryKeys are those of an entry that are not settings.
	entryKeys = []string{"name", "namespace", "endpoints"}
	// clusterKeys are the settings that only make sense with a Service.
	clusterKeys = []string{"service", "port", "via"}
	listKeys    = []string{"endpoints", "aliases", "hosts"}
)

// Parse reads a model file. Each error names its line.
func Parse(data []byte, defaults model.Defaults) (content catalog.Content, err error) {
	root, err := document(data)
	if err != nil {
		return content, err
	}
	top, err := mapping(root)
	if err != nil {
		return content, err
	}
	var models *yaml.Node
	for _, f := range top {
		switch f.key {
		case "models":
			models = f.value
		case "pools":
			defaults.Pools, err = parsePools(f.value, defaults.Pools)
		default:
			err = f.errorf("%s: %w", f.key, model.UnknownKey(f.key, []string{"models", "pools"}))
		}
		if err != nil {
			return content, err
		}
	}
	if models == nil {
		return content, errorAt(root.Line, `the file has no models; write "models: []" if that is meant`)
	}
	return parseModels(models, defaults)
}

func document(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			// More likely a write that went wrong than a wish to drop every model.
			return nil, errors.New(`line 1: the file is empty; write "models: []" to have no models`)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, data)
		case doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errorAt(doc.Content[0].Line, "a second YAML document; list all models in the first")
		default:
			root = doc.Content[0]
		}
	}
}

func parseModels(list *yaml.Node, defaults model.Defaults) (catalog.Content, error) {
	content := catalog.Content{Pools: defaults.Pools}
	if list.Kind != yaml.SequenceNode {
		return content, errorAt(list.Line, `models: want a list, each item starting with "- model:", or []`)
	}
	var errs []error
	lines := map[model.Ref]int{}
	for _, node := range list.Content {
		spec, err := parseEntry(node, defaults)
		switch {
		case err != nil:
			errs = append(errs, err)
		case lines[spec.Ref] > 0:
			errs = append(errs, errorAt(node.Line, "%q is already defined on line %d; variants of a model each need a name", spec.Ref.Name, lines[spec.Ref]))
		default:
			lines[spec.Ref] = node.Line
			content.Specs = append(content.Specs, spec)
		}
	}
	if errs == nil {
		for o := range catalog.Preview(content).Objects() {
			if o.Invalid != nil {
				errs = append(errs, errorAt(lines[o.Ref], "%w", o.Invalid))
			}
		}
	}
	return content, errors.Join(errs...)
}

func parseEntry(node *yaml.Node, defaults model.Defaults) (catalog.Spec, error) {
	spec := catalog.Spec{Workload: catalog.Workload{Unwatched: true}}
	fields, err := mapping(node)
	if err != nil {
		return spec, err
	}
	var errs []error
	settings, lines := map[string]string{}, map[string]int{}
	known := slices.Concat(entryKeys, model.Keys())
	for _, f := range fields {
		lines[f.key] = f.line
		text, err := f.text(slices.Contains(listKeys, f.key))
		switch {
		case !slices.Contains(known, f.key):
			err = model.UnknownKey(f.key, known)
		case err != nil:
		case f.key == "name":
			spec.Ref.Name, err = model.ParseName(text)
		case f.key == "namespace":
			spec.Ref.Namespace, err = model.ParseLabel(text)
		case f.key == "endpoints":
			spec.Workload.Pods, err = parseEndpoints(text)
		case slices.Contains(clusterKeys, f.key):
			err = errors.New("has no effect in a file; list the addresses under endpoints")
		default:
			settings[f.key] = text
		}
		if err != nil {
			errs = append(errs, f.errorf("%w", &model.SettingError{Key: f.key, Value: text, Err: err}))
		}
	}
	if lines["model"] == 0 && lines["name"] == 0 {
		errs = append(errs, errorAt(node.Line, "the entry needs a model"))
	}

	spec.Ref.Namespace = cmp.Or(spec.Ref.Namespace, "default")
	spec.Ref.Name = cmp.Or(spec.Ref.Name, settings["model"])
	spec.Settings, err = model.Parse(settings, model.Target{Namespace: spec.Ref.Namespace, Name: spec.Ref.Name}, defaults)
	if bad, ok := errors.AsType[model.SettingErrors](err); ok {
		for _, e := range bad {
			errs = append(errs, errorAt(lines[e.Key], "%w", e))
		}
	}
	return spec, errors.Join(errs...)
}

func parseEndpoints(text string) ([]catalog.Pod, error) {
	var pods []catalog.Pod
	for _, addr := range model.ParseList(text) {
		host, port, err := net.SplitHostPort(addr)
		n, _ := strconv.ParseUint(port, 10, 64)
		if err != nil || host == "" || strings.ContainsAny(host, "/@ ") || n < 1 || n > 65535 {
			return nil, fmt.Errorf("want host:port, such as 127.0.0.1:8000, not %q", addr)
		}
		if pod := (catalog.Pod{Addr: addr, Ready: true}); !slices.Contains(pods, pod) {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}
