package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/check"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/config"
)

type checkOptions struct {
	clusterOptions
	// serverArgs are the flags that the servers would be given.
	serverArgs []string
	strict     bool
	scaleDown  bool
}

func checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Find what keeps a model from being served, in files or in the cluster",
		Long: `With paths, checks ScaledObjects and model, key and remotes files, and needs no cluster. A path is a
file, a directory, or - for standard input. With none, checks the cluster: KEDA, Rouse and each model.

The exit status is 0 if there is no error, 1 if there is, and 2 if nothing could be checked.`,
		Example: `  rouse check
  rouse check models.yaml
  rouse check manifests/ --pool main=8 --strict
  kustomize build . | rouse check -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return rejectFlags(cmd, "on files", clusterFlags...)
			}
			return rejectFlags(cmd, "on a cluster, where it is read from Rouse's pods; for standard input, give -", "claim", "pool", "direct-scale-down")
		},
		RunE: o.run,
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVar(&o.strict, "strict", false, "fail on a warning too")
	serverFlag := func(name, usage string) {
		fs.Func(name, usage, func(text string) error {
			o.serverArgs = append(o.serverArgs, "--"+name+"="+text)
			return nil
		})
	}
	serverFlag("claim", "for files: Rouse's --claim, a comma `list` of hosts (default rouse-scaler)")
	serverFlag("pool", "for files: one of Rouse's pools, as `name=gpus`; repeatable (default: a ScaledObject may name any)")
	fs.BoolVar(&o.scaleDown, "direct-scale-down", true, "for files: false if Rouse only reads workloads")
	o.define(cmd, "the `namespace` to check, or Rouse's own (default: all); for files, that of objects that name none")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	report, err := untilInterrupted(cmd.Context(), func() (*check.Report, error) {
		if len(paths) > 0 {
			return o.files(cmd, paths)
		}
		client, err := o.connect()
		if err != nil {
			return nil, fmt.Errorf("%w; to check files, name them", err)
		}
		return check.Cluster(cmd.Context(), client, o.Query)
	})
	if err != nil {
		return err
	}
	if err := terminal.New(cmd.OutOrStdout()).Print(report.Lines()...); err != nil {
		return err
	}
	if report.Count(check.Error) > 0 || o.strict && report.Count(check.Warning) > 0 {
		return errFindings
	}
	return nil
}

func (o *checkOptions) files(cmd *cobra.Command, paths []string) (*check.Report, error) {
	flags, err := config.Parse(config.Scaler, o.serverArgs, func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	rouse := installed.Default(nil)
	rouse.Config.Claims, rouse.Config.Models.Pools = flags.Claims, flags.Models.Pools
	rouse.SetDirectScaling(o.scaleDown, o.scaleDown)
	inputs, err := check.Read(paths, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	report := check.Files(inputs, cmp.Or(o.Namespace, "default"), rouse)
	if report.Empty() && report.Count(check.Error) == 0 {
		// The path is probably wrong, and CI should not pass.
		problems := []error{fmt.Errorf("found no model for Rouse in %s", strings.Join(paths, ", "))}
		for _, f := range report.Findings {
			problems = append(problems, fmt.Errorf("%s: %s", f.Place, f.Text))
		}
		return nil, errors.Join(problems...)
	}
	return report, nil
}
