package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/statusview"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

type statusOptions struct {
	clusterOptions
	url              *url.URL
	all, watch, json bool

	// These are kept from one fetch to the next.
	client *kube.Client
	rouse  *installed.Install
}

func statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [MODEL]",
		Short: "Show what each model is doing, and why",
		Long: `Shows each model's state, replicas and traffic, and the reason for them. MODEL shows one
in full. It is a model's name or its ScaledObject's, perhaps after NAMESPACE/.

It asks the "rouse serve" of this machine, if one is running. Otherwise it finds Rouse through
the kubeconfig, and asks one of its pods through the API server.`,
		Example: `  rouse status
  rouse status -n team-a --watch
  rouse status llama
  rouse status --url localhost:9090 -o json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("want at most one model; see %s --help", cmd.CommandPath())
			}
			return o.checkFlags(cmd)
		},
		ValidArgsFunction: completeFirst(o.models),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := append(args, "")[0]
			o.choose(cmd, name)
			view := statusview.View{
				Fetch: func(ctx context.Context) (*status.Status, error) { return o.fetch(ctx, name) },
				Out:   terminal.New(cmd.OutOrStdout()), Err: terminal.New(cmd.ErrOrStderr()), JSON: o.json, Detailed: name != "",
			}
			if o.watch {
				return view.Watch(cmd.Context())
			}
			return view.Show(cmd.Context())
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVarP(&o.watch, "watch", "w", false, "keep it up to date until Ctrl-C")
	fs.FuncP("output", "o", "the `format`: table or json (default table)", func(text string) error {
		if o.json = text == "json"; !o.json && text != "table" {
			return errors.New("want table or json")
		}
		return nil
	})
	fs.Func("url", "the `address` of an admin port, to ask with no cluster", model.Into(&o.url, installed.StatusURL))
	fs.BoolVarP(&o.all, "all-namespaces", "A", false, "show all models, whatever -n says")
	o.define(cmd, "the `namespace` of the models to show, or Rouse's own (default: all models)")
	completeFlag(cmd, "output", func(*cobra.Command) []string { return []string{"table", "json"} })
	return cmd
}

func (o *statusOptions) checkFlags(cmd *cobra.Command) error {
	if o.url != nil {
		return rejectFlags(cmd, "with --url", clusterFlags...)
	}
	return nil
}

func (o *statusOptions) fetch(ctx context.Context, name string) (*status.Status, error) {
	s, err := o.fetchAll(ctx)
	if err != nil {
		return nil, err
	}
	filter := statusview.Filter{Namespace: o.Namespace, Name: name}
	// If -n names Rouse's own namespace and that has no models, it only says where Rouse is.
	own := o.rouse != nil && o.rouse.Namespace == o.Namespace
	if o.all || own && !slices.ContainsFunc(s.Models, func(m status.Model) bool { return m.Namespace == o.Namespace }) {
		filter.Namespace = ""
	}
	return filter.Apply(s)
}

func (o *statusOptions) fetchAll(ctx context.Context) (s *status.Status, err error) {
	if o.url != nil {
		return installed.StatusAt(ctx, &http.Client{Timeout: installed.StatusTimeout}, o.url)
	}
	if o.client == nil {
		if o.client, err = o.connect(); err != nil {
			return nil, fmt.Errorf("%w; and no rouse serve answers at %s, so give --url if it is elsewhere",
				err, localURL().Host)
		}
	}
	// Search for pods again unless a known one gives the complete status.
	if o.rouse != nil {
		if s, err = o.rouse.Status(ctx, o.client); err == nil && !s.Partial {
			return s, nil
		}
	}
	if o.rouse, err = installed.FindOne(ctx, o.client, o.Query); err == nil {
		s, err = o.rouse.Status(ctx, o.client)
	}
	if denied, ok := errors.AsType[*kube.DeniedError](err); ok && denied.Namespace != "" {
		return nil, fmt.Errorf(`%w
Someone who may can allow it with:
  kubectl -n %[2]s create role rouse-status --verb=get,list --resource=pods,pods/proxy
  kubectl -n %[2]s create rolebinding rouse-status --role=rouse-status --user=YOU`, err, denied.Namespace)
	}
	return s, err
}

func (o *statusOptions) models(cmd *cobra.Command) []string {
	cmd.SetErr(io.Discard) // It would spoil the shell's line.
	o.choose(cmd, "")
	s, err := o.fetch(cmd.Context(), "")
	if err != nil {
		return nil
	}
	var names []string
	for _, m := range s.Models {
		names = append(names, m.Model, m.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
