package file

import (
	"cmp"
	"errors"
	"fmt"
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
	// gluedFlag matches a no-break space beside a flag, as in a command that was copied from a web page.
	gluedFlag    = regexp.MustCompile(`\x{a0}-|\s-[-\w]+\x{a0}`)
	ownVariables = strings.NewReplacer(model.PortVariable, "0", model.DevicesVariable, "0", model.NameVariable, "0")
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
	case f.Key == "stopTimeout":
		c.StopTimeout, err = model.ParseTimeout(strings.TrimSpace(f.Value.Value))
	case f.Key == "stopCommand":
		c.Stop, err = parseArgs(f.Value)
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
		if args, err = flatten(value, nil); err != nil {
			return nil, err
		}
	case value.Kind != yaml.ScalarNode:
		return nil, errors.New("want text or a list")
	case value.Style&yaml.FoldedStyle != 0 && commentStart.MatchString(value.Value):
		return nil, errors.New("> joins the lines, so a comment would hide all that follow it; write | in its place")
	case gluedFlag.MatchString(value.Value):
		return nil, errors.New("has a no-break space beside a flag; type its spaces anew")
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

// flatten returns the words of a list. An alias of a list stands for its items, so that commands can share some.
func flatten(list *yaml.Node, within []*yaml.Node) (words []string, err error) {
	within = append(within, list)
	for i, item := range list.Content {
		isAlias := item.Kind == yaml.AliasNode
		switch item = yamlnode.Resolve(item); {
		case item.Kind == yaml.ScalarNode:
			words = append(words, item.Value)
		case item.Kind == yaml.SequenceNode && isAlias && !slices.Contains(within, item):
			shared, err := flatten(item, within)
			if err != nil {
				return nil, err
			}
			words = append(words, shared...)
		default:
			return nil, fmt.Errorf("item %d is not text; put it in quotes", i+1)
		}
		const mostWords = 10_000 // Aliases of aliases can multiply without end.
		if len(words) > mostWords {
			return nil, fmt.Errorf("has more than %d words", mostWords)
		}
	}
	return words, nil
}

func parseEnv(value *yaml.Node) (map[string]string, error) {
	fields, err := yamlnode.Fields(value)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, f := range fields {
		switch text := ownVariables.Replace(f.Value.Value); {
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
	if c.Args == nil {
		return checkNoCommand(e, lines, first)
	}
	pool, _ := pools.Find(e.Settings.Pool)
	_, setsDevices := c.Env[model.DevicesEnv]
	call, _ := c.ContainerCall()
	stopsByPID := slices.Contains(c.Stop, "${PID}")
	switch {
	case lines["endpoints"] > 0:
		return yamlnode.Errorf(lines["endpoints"], "endpoints: has no effect with command; give one of them")
	case call.Detaches:
		return yamlnode.Errorf(lines["command"], "command: would detach, and Rouse could then neither see nor stop "+
			"its container; leave out -d, and use run in place of start")
	case stopsByPID:
		return yamlnode.Errorf(lines["stopCommand"], "stopCommand: there is no ${PID}; "+
			"leave the command out, since Rouse itself signals the server")
	case !c.Uses(model.PortVariable):
		return yamlnode.Errorf(lines["command"],
			"command: must tell the server its port; write %s in it or under env", model.PortVariable)
	case setsDevices && pool.Devices != nil:
		return yamlnode.Errorf(lines["env"], "env: %s is set from the devices of pool %s", model.DevicesEnv, pool.Name)
	case c.Uses(model.DevicesVariable) && pool.Devices == nil:
		return yamlnode.Errorf(lines["command"],
			"command: %s needs a pool that lists its devices", model.DevicesVariable)
	}
	getsDevices := c.Uses(model.DevicesVariable) || slices.Contains(c.Args, model.DevicesEnv)
	if call.Subcommand == "run" && pool.Devices != nil && !getsDevices {
		e.Warnings = append(e.Warnings, "its container is not told which of the pool's devices are its own; "+
			"write "+model.DevicesVariable+" in its command")
	}
	c.StopTimeout = cmp.Or(c.StopTimeout, model.DefaultStopTimeout)
	e.Command = c
	e.Status = catalog.Status{}
	return nil
}

func checkNoCommand(e *catalog.Entry, lines map[string]int, first int) error {
	for _, key := range append([]string{minReplicasKey}, model.CommandKeys...) {
		if lines[key] > 0 {
			return yamlnode.Errorf(lines[key], "%s: has no effect without command", key)
		}
	}
	switch {
	case len(e.Status.Pods) == 0:
		return yamlnode.Errorf(first, "the entry needs a command, or the endpoints of a server that is already running")
	case e.Settings.Pool != "":
		return yamlnode.Errorf(lines["pool"],
			"pool: has no effect without command, as Rouse cannot stop a server that it did not start")
	}
	return nil
}
