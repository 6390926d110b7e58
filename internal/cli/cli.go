// Package cli is the rouse command. Each subcommand has a file here for its
// flags, and a package below for its work.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/config"
)

// errFindings makes a check exit with status 1. Its findings are already printed.
var errFindings = errors.New("the check failed")

// Run runs the command that argv names, and returns its exit status.
func Run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root, args := rootCommand(), argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl_complete-rouse": // What kubectl runs to complete a plugin's arguments.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-rouse":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rouse"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, " rouse "+cmd.Name(), " kubectl rouse "+cmd.Name())
		}
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return 1
	}
	for line := range strings.SplitSeq(strings.TrimSpace("rouse: "+err.Error()), "\n") {
		fmt.Fprintln(stderr, terminal.Escape(strings.ReplaceAll(line, "\t", "  ")))
	}
	if cmd.Name() == "check" {
		return 2 // So that CI can tell "could not look" from "looked, and it is wrong".
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "rouse",
		Short:         "Rouse lets model servers sleep at zero replicas, and wakes them on a request.",
		Version:       config.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("rouse {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(serveCommand(), statusCommand(), logsCommand(), wakeCommand(), sleepCommand())
	root.AddCommand(initCommand(), checkCommand(), demoCommand(), replayCommand())
	return root
}
