package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/scaffold"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// clusterOptions are the flags of the commands that talk to a cluster.
type clusterOptions struct {
	kubeconfig, context string
	installed.Query
}

// clusterFlags have no effect on a command that talks to no cluster.
var clusterFlags = []string{"rouse-namespace", "context", "kubeconfig"}

func (o *clusterOptions) define(cmd *cobra.Command, namespaceUsage string) {
	fs := cmd.Flags()
	fs.FuncP("namespace", "n", namespaceUsage, model.Into(&o.Namespace, model.ParseLabel))
	fs.Func("rouse-namespace", "the `namespace` that Rouse runs in (default: search for it)", model.Into(&o.RouseNamespace, model.ParseLabel))
	fs.StringVar(&o.context, "context", "", "the `name` of the kubeconfig's context to use")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl finds it)")

	completeFlag(cmd, "context", func(*cobra.Command) []string { return kube.Contexts(o.kubeconfig) })
	completeFlag(cmd, "namespace", o.namespaces)
	completeFlag(cmd, "rouse-namespace", o.namespaces)
}

func (o *clusterOptions) connect() (*kube.Client, error) {
	client, err := kube.Connect(kube.Options{Kubeconfig: o.kubeconfig, Context: o.context, UserAgent: "rouse/" + config.Version()})
	if errors.Is(err, kube.ErrNoCluster) {
		return nil, fmt.Errorf("%w: set KUBECONFIG, or give --kubeconfig", err)
	}
	return client, err
}

func (o *clusterOptions) namespaces(cmd *cobra.Command) []string {
	client, err := o.connect()
	if err != nil {
		return nil
	}
	return scaffold.Names(cmd.Context(), client, kube.Namespaces, "")
}

// rejectFlags fails if any of the flags was given, since it would have no effect.
func rejectFlags(cmd *cobra.Command, when string, flags ...string) error {
	for _, name := range flags {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s has no effect %s", name, when)
		}
	}
	return nil
}

func completeFlag(cmd *cobra.Command, flag string, choices func(*cobra.Command) []string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeFirst(choices)(cmd, nil, typed)
	})
}

// completeFirst completes a command's only argument.
func completeFirst(choices func(*cobra.Command) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (safe []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			for _, choice := range choices(cmd) {
				if choice == terminal.Escape(choice) && !strings.ContainsAny(choice, "$`") { // Some shells expand what they offer.
					safe = append(safe, choice)
				}
			}
		}
		return safe, cobra.ShellCompDirectiveNoFileComp
	}
}
