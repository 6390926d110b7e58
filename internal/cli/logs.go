package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/logs"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/model"
)

func logsCommand() *cobra.Command {
	var o statusOptions
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs MODEL",
		Short: "Show what a model's servers have printed, under rouse serve",
		Long: `Shows the last 2,000 lines of a model's replicas, those that have stopped too.
It works only on the machine that runs "rouse serve". On a cluster, use kubectl logs.`,
		Example: `  rouse logs qwen
  rouse logs qwen -f`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("want one model; see %s --help", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: completeFirst(o.models),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.url == nil {
				o.url = localURL()
				if localStatus(cmd.Context(), o.url) == nil {
					return errors.New("no rouse serve answers at " + o.url.Host +
						"; give --url if it is elsewhere, or use kubectl logs on a cluster")
				}
				if _, err := o.connect(); err == nil {
					fmt.Fprintf(cmd.ErrOrStderr(), "Asking rouse serve at %s, and not the cluster.\n", o.url.Host)
				}
			}
			named, err := o.fetch(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			reader := logs.Reader{StatusURL: o.url, Out: terminal.New(cmd.OutOrStdout()), Follow: follow}
			return reader.Show(cmd.Context(), named.Models)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVarP(&follow, "follow", "f", false, "go on until Ctrl-C")
	fs.Func("url", "the `address` of the admin port of rouse serve", model.Into(&o.url, installed.StatusURL))
	fs.FuncP("namespace", "n", "the model's `namespace` (default: any)", model.Into(&o.Namespace, model.ParseLabel))
	return cmd
}
