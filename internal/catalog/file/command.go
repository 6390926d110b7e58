package file

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// The errors here never quote a command or a value of env, which may hold a key.

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	commentStart = regexp.MustCompile(`(^|\s)#`)
)

var errTilde = errors.New("no shell runs, so ~ is not expanded; write the whole path")

// DefaultsFor returns the defaults that a file would be served with, for the
// tools that read the files of all programs.
func DefaultsFor(data []byte, defaults model.Defaults) model.Defaults {
	root, err := document(data)
	if err != nil {
		return defaults
	}
	if models, _ := yamlnode.Find(root, "models"); models != nil {
		for i := range models.Content {
			if command, _ := yamlnode.Find(models, strconv.Itoa(i), "command"); command != nil {
				return defaults.ForServe()
			}
		}
	}
	return defaults
}

// parseCommandKey reads one of model.CommandKeys into c.
func parseCommandKey(c *model.Command, f yamlnode.Field, defaults model.Defaults) (err error) {
	switch {
	case !defaults.RunsCommands:
		err = model.ErrServeOnly
	case f.Key == "env":
		c.Env, err = parseEnv(f.Value)
		return err
	default:
		c.Args, err = parseArgs(f.Value)
	}
	if err != nil {
		return f.Errorf("%s: %w", f.Key, err)
	}
	return nil
}

func parseArgs(value *yaml.Node) (args []string, err error) {
	switch {
	case value.Kind == yaml.SequenceNode:
		for i, item := range value.Content {
			if item = yamlnode.Resolve(item); item.Kind != yaml.ScalarNode {
				return nil, fmt.Errorf("item %d is not text; put it in quotes", i+1)
			}
			args = append(args, item.Value)
		}
	case value.Kind != yaml.ScalarNode:
		return nil, errors.New("want text or a list")
	case value.Style&yaml.FoldedStyle != 0 && commentStart.MatchString(value.Value):
		return nil, errors.New("> joins the lines, so a comment would hide all that follow it; write | in its place")
	case value.Tag != "!!null":
		if args, err = splitWords(value.Value); err != nil {
			return nil, err
		}
	}
	if len(args) == 0 || args[0] == "" {
		return nil, errors.New("want a program and its arguments, such as llama-server -m qwen.gguf --port ${PORT}")
	}
	if name, _, ok := strings.Cut(args[0], "="); ok && variableName.MatchString(name) {
		return nil, fmt.Errorf("no shell runs, so set %s under env", name)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "~/") && !strings.Contains(arg, " ") }) {
		return nil, errTilde
	}
	return args, nil
}

func parseEnv(value *yaml.Node) (map[string]string, error) {
	fields, err := yamlnode.Fields(value)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, f := range fields {
		switch text := strings.ReplaceAll(f.Value.Value, model.PortVariable, "0"); {
		case !variableName.MatchString(f.Key):
			name, _, _ := strings.Cut(f.Key, "=")
			return nil, f.Errorf(`env: %q: want "NAME: value", with only letters, digits and _ in the name`, name)
		case f.Value.Kind != yaml.ScalarNode:
			return nil, f.Errorf("env: %s: want text; put it in quotes", f.Key)
		case strings.HasPrefix(text, "~/"):
			return nil, f.Errorf("env: %s: %w", f.Key, errTilde)
		case strings.Contains(text, "$"+f.Key) || strings.Contains(text, "${"+f.Key+"}"):
			return nil, f.Errorf("env: %s: no shell runs, so $%[1]s is not expanded; write the whole value", f.Key)
		}
		env[f.Key] = f.Value.Value
	}
	return env, nil
}

// checkCommand rejects what "rouse serve" cannot do with an entry whose keys are
// each in order. lines has the line of each key, and first that of the entry.
func checkCommand(e *catalog.Entry, c *model.Command, pools model.Pools, lines map[string]int, first int) error {
	pool, _ := pools.Find(e.Settings.Pool)
	_, setsDevices := c.Env[model.DevicesVariable]
	hasPort := func(text string) bool { return strings.Contains(text, model.PortVariable) }
	switch {
	case c.Args == nil && c.Env != nil:
		return yamlnode.Errorf(lines["env"], "env: has no effect without command")
	case c.Args == nil && len(e.Status.Pods) == 0:
		return yamlnode.Errorf(first, "the entry needs a command, or the endpoints of a server that is already running")
	case c.Args == nil && e.Settings.Pool != "":
		return yamlnode.Errorf(lines["pool"], "pool: has no effect without command, as Rouse cannot stop a server that it did not start")
	case c.Args == nil:
		return nil
	case lines["endpoints"] > 0:
		return yamlnode.Errorf(lines["endpoints"], "endpoints: has no effect with command; give one of them")
	case !slices.ContainsFunc(slices.AppendSeq(slices.Clone(c.Args), maps.Values(c.Env)), hasPort):
		return yamlnode.Errorf(lines["command"], "command: must tell the server its port; write %s in it or under env", model.PortVariable)
	case setsDevices && pool.Devices != nil:
		return yamlnode.Errorf(lines["env"], "env: %s is set from the devices of pool %s", model.DevicesVariable, pool.Name)
	}
	e.Command, e.Status = c, catalog.Status{}
	return nil
}
