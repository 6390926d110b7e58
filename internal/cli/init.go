package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/scaffold"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

type initOptions struct {
	clusterOptions
	plan scaffold.Options
}

func initCommand() *cobra.Command {
	o := initOptions{plan: scaffold.Options{Settings: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "init DEPLOYMENT",
		Short: "Print the ScaledObject that lets a Deployment sleep",
		Long: `Reads a Deployment, and prints the ScaledObject that suits it. The model's name, port
and context length come from the arguments of vLLM, SGLang, llama.cpp, Ollama, TGI or NIM.
It changes nothing in the cluster.

Standard output has only YAML. Advice goes to standard error.`,
		Example: `  rouse init llama | kubectl apply -f -
  rouse init llama -n team-a --max-replicas 8 --set idleTimeout=15m
  rouse init llama --pool main > llama-scaledobject.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("want the name of one Deployment; see %s --help", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: completeFirst(o.deployments),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.Func("min-replicas", "the least `number` of replicas, at which it never sleeps (default 0)", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("want a whole number of 0 or more")
		}
		o.plan.MinReplicas = new(int(n))
		return nil
	})
	fs.Func("max-replicas", "the greatest `number` of replicas (default: its autoscaler's, else 4 or its present size)", model.Into(&o.plan.MaxReplicas, model.ParseCount))
	fs.Func("pool", "the `name` of a GPU pool to join", func(name string) (err error) {
		o.plan.Settings["pool"], err = model.ParseLabel(name)
		return err
	})
	fs.Func("set", "a setting of the model, as `key=value`, or key= to leave one out; repeatable", o.set)
	fs.Func("scaler-address", "where KEDA reaches Rouse, as `host:port` (default: from the installed Rouse)", func(text string) error {
		if host, port := scaledobject.SplitAddress(text); host == "" || port == "" {
			return errors.New("want host:port")
		}
		o.plan.ScalerAddress = text
		return nil
	})
	o.define(cmd, "the Deployment's `namespace` (default: the context's)")
	_ = cmd.RegisterFlagCompletionFunc("set", func(*cobra.Command, []string, string) (keys []string, _ cobra.ShellCompDirective) {
		for _, group := range model.SettingGroups {
			for _, s := range group.Settings {
				summary, _, _ := strings.Cut(strings.ReplaceAll(s.Meaning, "`", ""), ". ")
				keys = append(keys, cobra.CompletionWithDesc(s.Key+"=", summary))
			}
		}
		return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	})
	return cmd
}

func (o *initOptions) set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if known := append(model.Keys(), "enableTLS", "unsafeSsl"); !ok {
		return errors.New("want key=value")
	} else if !slices.Contains(known, key) {
		return model.UnknownKey(key, known)
	}
	o.plan.Settings[key] = value
	return nil
}

func (o *initOptions) run(cmd *cobra.Command, name string) error {
	if kind, rest, ok := strings.Cut(name, "/"); ok { // As kubectl writes it.
		if name = rest; !slices.Contains([]string{"deploy", "deployment", "deployments"}, strings.TrimSuffix(strings.ToLower(kind), ".apps")) {
			return fmt.Errorf("%q is not a kind that init reads; give a Deployment's name, and its namespace with -n", kind)
		}
	}
	client, err := o.connect()
	if err != nil {
		return err
	}
	o.Namespace = cmp.Or(o.Namespace, client.Namespace)
	site, err := scaffold.ReadResources(cmd.Context(), client, o.Namespace, name)
	if err != nil {
		return err
	}
	rouse, err := installed.FindOne(cmd.Context(), client, o.Query)
	if errors.Is(err, installed.ErrNotFound) || kube.IsDenied(err) {
		rouse = installed.Default(err)
		rouse.Namespace = cmp.Or(o.RouseNamespace, rouse.Namespace)
	} else if err != nil {
		return err
	}
	plan, err := scaffold.NewPlan(site, rouse, o.plan)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := plan.WriteYAML(cmd.OutOrStdout()); err != nil {
		return err
	}
	var advice []terminal.Line
	for _, text := range plan.Notes {
		advice = append(advice, terminal.Line{{Style: terminal.Yellow, Text: "note: "}, {Text: text}})
	}
	return terminal.New(cmd.ErrOrStderr()).Print(advice...)
}

func (o *initOptions) deployments(cmd *cobra.Command) []string {
	client, err := o.connect()
	if err != nil {
		return nil
	}
	return scaffold.Names(cmd.Context(), client, kube.Deployments, cmp.Or(o.Namespace, client.Namespace))
}
