package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/steer"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/kube/write"
	"github.com/rouse-scaler/rouse/internal/model"
)

func wakeCommand() *cobra.Command {
	duration, replicas := time.Hour, 0
	cmd := &cobra.Command{
		Use:   "wake MODEL",
		Short: "Wake a model, and keep it up for a time",
		Long: `Keeps a model up whether or not it has requests, and shows its progress until it is ready.
The order holds if you press Ctrl-C. On a cluster it is an annotation, and outlasts a restart of Rouse too.
In a pool, the model waits until another is idle. A parked model is unparked.`,
		Example: `  rouse wake llama
  rouse wake llama --for 8h --replicas 3`,
	}
	cmd.Flags().Func("for", "the `duration` for which it stays up (default 1h)", model.Into(&duration, model.ParseTimeout))
	cmd.Flags().Func("replicas", "the least `number` of replicas (default: its minReplicasOnWake)", model.Into(&replicas, model.ParseCount))
	return steering(cmd, func(ctx context.Context, m *steer.Model) error { return m.Wake(ctx, replicas, duration) })
}

func sleepCommand() *cobra.Command {
	return steering(&cobra.Command{
		Use:   "sleep MODEL",
		Short: "Let a model's requests finish, and free its GPUs",
		Long: `Waits for a model's open requests, and then takes it to zero without waiting for its idleTimeout.
A parked model goes to zero too. It ends an order of "rouse wake". The next request wakes the model as usual.`,
		Example: `  rouse sleep llama
  rouse sleep llama --url localhost:9191`,
	}, func(ctx context.Context, m *steer.Model) error { return m.Sleep(ctx) })
}

// steering makes cmd one that gives an order about a model.
func steering(cmd *cobra.Command, order func(context.Context, *steer.Model) error) *cobra.Command {
	var o statusOptions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("want one model; see %s --help", cmd.CommandPath())
		}
		return o.checkFlags(cmd)
	}
	cmd.ValidArgsFunction = completeFirst(o.models)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.choose(cmd, args[0])
		named, err := o.fetch(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		out := terminal.New(cmd.OutOrStdout())
		cfg := steer.Config{Fetch: o.fetchAll, Say: func(text string) { _ = out.Print(terminal.Text(terminal.Plain, text)) }}
		if o.url != nil {
			cfg.Orders = steer.Served{StatusURL: o.url}
		} else {
			cfg.Orders = steer.Kubernetes{Writer: write.Writer{Client: o.client}}
		}
		m, err := steer.Pick(named, cfg)
		if err != nil {
			return err
		}
		return order(cmd.Context(), m)
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().Func("url", "the `address` of the admin port of rouse serve", model.Into(&o.url, installed.StatusURL))
	o.define(cmd, "the `namespace` of the model (default: any)")
	return cmd
}
