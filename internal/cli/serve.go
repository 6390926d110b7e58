package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/config"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve FILE",
		Short: "Run model servers on this machine, as requests need them",
		Long: `Serves the models of a file at one address, with no cluster. A request starts its model's
command, and is held until the server is ready. Idleness, or another model's need for the
GPU, stops it. The file is reloaded when it changes:

  pools: {main: 1}
  models:
    - model: qwen
      command: llama-server -m qwen.gguf --port ${PORT}
      pool: main`,
		DisableFlagParsing: true, // They are the activator's, which also come from the environment.
		RunE:               serve,
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n\nUsage:\n  %s FILE [flags]\n\nFlags:\n%s", cmd.Long, cmd.CommandPath(), config.Usage(config.Serve))
	})
	return cmd
}

func serve(cmd *cobra.Command, args []string) (err error) {
	o := app.Defaults(config.Serve)
	switch o.Flags, err = config.Parse(config.Serve, args, os.Getenv); {
	case err != nil:
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	case o.Help:
		return cmd.Help()
	case o.Version:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "rouse", config.Version())
		return err
	}

	encoder := zapcore.NewJSONEncoder
	if terminal.New(cmd.ErrOrStderr()).Size != nil {
		encoder = zapcore.NewConsoleEncoder
	}
	feed := terminal.NewFeed(cmd.ErrOrStderr())
	defer feed.Close()
	if o.Log = app.NewLogger(o.LogLevel, encoder, feed); o.LogLevel <= zapcore.InfoLevel {
		o.Output = feed.Quote
	}
	ctx, stop := outliveTerminal(cmd.Context())
	defer stop()
	return app.RunProcess(ctx, o)
}

// outliveTerminal keeps two signals from ending Rouse before its servers. A closed
// terminal starts a shutdown, unless nohup is in use. A closed pipe is passed over,
// since Ctrl-C also ends the tee that reads the log. Neither signal is ignored, as
// the servers would inherit that.
func outliveTerminal(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
