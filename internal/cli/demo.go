package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/cli/demo"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

func demoCommand() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch simulated models wake, scale and sleep",
		Long: `Runs the real activator and the real scaler on loopback, and sends them traffic.
The model servers, KEDA and the HPA are simulated, so it needs no cluster and no GPU.
It repeats until Ctrl-C.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view := demo.NewView(terminal.New(cmd.OutOrStdout()))
			return demo.Run(cmd.Context(), demo.Config{Script: demo.DefaultScript(time.Second), View: view, Once: once})
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "end after one cycle, and fail if it did not happen or a request failed")
	return cmd
}
