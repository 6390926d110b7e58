package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

type replayOptions struct {
	question replay.Question
	input    trace.Options
	json     bool
	html     string
}

func replayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay TRACE",
		Short: "See what a log of requests would cost, and how long they would wait",
		Long: `Runs a log of requests through Rouse's own sizing and pools on a virtual clock, with a
model of KEDA, the HPA and the load time. It needs no cluster.

TRACE is CSV or JSON Lines, gzipped or not, or - for standard input. Each row has a time,
a duration, an end or token counts, and perhaps a model. The activator's --access-log is such a file.
It knows the default logs of Caddy, Envoy, HAProxy, nginx and Traefik, and those of LiteLLM.`,
		Example: `  rouse replay requests.csv --set maxConcurrency=16 --html replay.html
  rouse replay access.log --engine vllm --sweep targetTPOT=15ms,25ms,50ms
  rouse replay access.log --config scaledobjects.yaml --sweep idleTimeout=1m..10m
  rouse replay requests.csv --sweep pool.main=4..16 --accept-wait 10s`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("want one log of requests; see %s --help", cmd.CommandPath())
			}
			if cmd.Flags().Changed("accept-wait") && !cmd.Flags().Changed("sweep") {
				return errors.New("--accept-wait has no effect without --sweep")
			}
			if cmd.Flags().Changed("engine") && cmd.Flags().Changed("token-time") {
				return errors.New("--token-time has no effect with --engine, which times the tokens itself")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			stated := cmd.Flags().Changed
			o.question.Setup.DirectStated = stated("direct-scale") || stated("direct-scale-down")
			return o.run(cmd, args[0])
		},
	}
	o.define(cmd.Flags())
	return cmd
}

func (o *replayOptions) define(fs *pflag.FlagSet) {
	q, setup := &o.question, &o.question.Setup
	setup.LoadTime, q.AcceptWait = time.Minute, 5*time.Second
	fs.SortFlags = false
	fs.StringVar(&setup.Config.Name, "config", "", "a model `file`, or ScaledObjects in YAML (default: a model for each name in the trace)")
	fs.Func("set", "a setting for all models, as `key=value`; repeatable", setup.Set)
	fs.Func("pool", "a GPU pool, as `name=gpus` or name=gpus:maxParked=n; repeatable", setup.AddPools)
	fs.Func("gpus", "the `number` of GPUs in the cluster, beyond which pods stay Pending (default: no limit)", model.Into(&setup.GPUs, model.ParseGPUs))
	fs.Func("load-time", "the `duration` from a pod's start until it is ready (default 60s)", model.Into(&setup.LoadTime, model.ParseDuration))
	optional := func(text string) (*time.Duration, error) {
		d, err := model.ParseDuration(text)
		return &d, err
	}
	fs.Func("park-time", "the `duration` that a server takes to park, for a model with park (default 2s)", model.Into(&setup.ParkTime, optional))
	fs.Func("unpark-time", "the `duration` that it takes to unpark (default 2s)", model.Into(&setup.UnparkTime, optional))
	fs.Func("engine", "have pods slow under load, as a `shape`: "+batching.ShapeNames()+
		", or fields such as step=20ms,prompt=40us,slots=8", func(text string) error {
		shape, err := batching.ParseShape(text)
		setup.Engine = &shape
		o.input.Tokens = true
		return err
	})
	fs.Func("activators", "the `number` of activators, among which requests are spread at random (default 1)", model.Into(&setup.Activators, replay.ParseActivators))
	fs.Func("cache-tokens", "the `number` of tokens in each pod's prefix cache, for a trace with hash_ids (default 1024000)", model.Into(&setup.CacheTokens, model.ParseCount))
	fs.BoolVar(&setup.DirectScale, "direct-scale", true, "as in the chart: raise replicas without waiting for the HPA")
	fs.BoolVar(&setup.DirectScaleDown, "direct-scale-down", true,
		"as in the chart: the least busy pods go, and neither a pool nor an idleTimeout waits for KEDA")
	for _, t := range replay.Timers {
		fs.Func(t.Name, "the `duration` of "+t.Usage, func(text string) error { return setup.SetTimer(t, text) })
	}
	fs.Func("column", "a column of the trace, as `role=name[:unit]`, for one of "+trace.Roles()+"; repeatable",
		o.input.Columns.Set)
	fs.Func("duration", "the `time` that a request takes, for a log that does not say",
		model.Into(&o.input.Duration, model.ParseTimeout))
	fs.Func("token-time", "a pod's time for each token, as `input,output` (default 0.2ms,30ms)", model.Into(&o.input.TokenTime, trace.ParseTokenTime))
	fs.Func("sweep", "values to try for a setting or pool.NAME, as `key=a,b,c` or key=from..to[:step]", func(text string) error {
		if q.Sweep.Key != "" {
			return errors.New("a replay sweeps one key; fix the other with --set")
		}
		return model.Into(&q.Sweep, replay.ParseSweep)(text)
	})
	fs.Func("accept-wait", "the p95 wait, as a `duration`, within which a sweep names the cheapest value (default 5s)", model.Into(&q.AcceptWait, model.ParseDuration))
	fs.BoolVar(&o.json, "json", false, "print JSON instead of a table")
	fs.StringVar(&o.html, "html", "", "also write a page with charts to this `file`")
}

func (o *replayOptions) run(cmd *cobra.Command, path string) (err error) {
	if config := &o.question.Setup.Config; config.Name != "" {
		if config.Data, err = os.ReadFile(config.Name); err != nil {
			return err
		}
	}
	if err := o.checkPage(path); err != nil {
		return err
	}
	if err := o.question.Check(); err != nil {
		return err
	}
	bar := terminal.NewBar(terminal.New(cmd.ErrOrStderr()))
	report, err := untilInterrupted(cmd.Context(), func() (*replay.Report, error) {
		tr, err := o.read(path, cmd.InOrStdin(), bar)
		if err != nil {
			return nil, err
		}
		return o.question.Answer(cmd.Context(), tr, func(share float64) { bar.Show("Replaying", share) })
	})
	bar.Close()
	if err != nil {
		return err
	}

	if o.json {
		// A script may pick one figure from the JSON, and never show its warnings.
		err = errors.Join(report.WriteJSON(cmd.OutOrStdout()), terminal.New(cmd.ErrOrStderr()).Print(warningLines(report.Doubts())...))
	} else {
		err = terminal.New(cmd.OutOrStdout()).Print(reportLines(report)...)
	}
	if err != nil || o.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page, filepath.Base(path)); err != nil {
		return err
	}
	return os.WriteFile(o.html, page.Bytes(), 0o666)
}

func reportLines(report *replay.Report) []terminal.Line {
	var rows []terminal.Line
	for _, cells := range report.Rows() {
		rows = append(rows, terminal.Text(terminal.Plain, cells...))
	}
	table := terminal.Table{Gap: 2, Columns: slices.Repeat([]terminal.Column{{AlignRight: true}}, len(rows[0]))}
	table.Columns[0].AlignRight = false
	lines := []terminal.Line{terminal.Text(terminal.Plain, report.Summary()), nil}
	for _, fact := range report.Basis() {
		lines = append(lines, terminal.Text(terminal.Plain, fmt.Sprintf("%-10s", fact.Label), fact.Text))
	}
	lines = append(append(lines, nil), table.Align(rows)...)
	var verdict []terminal.Line
	for _, sentence := range report.Verdict() {
		verdict = append(verdict, terminal.Text(terminal.Plain, sentence))
	}
	for _, block := range [][]terminal.Line{verdict, warningLines(report.Warnings())} {
		if len(block) > 0 {
			lines = append(append(lines, nil), block...)
		}
	}
	return lines
}

func warningLines(warnings []string) []terminal.Line {
	var lines []terminal.Line
	for _, text := range warnings {
		lines = append(lines, terminal.Line{{Style: terminal.Yellow, Text: "Warning: "}, {Text: text}})
	}
	return lines
}

// checkPage finds a bad --html before the replay, which may take long.
func (o *replayOptions) checkPage(tracePath string) error {
	switch {
	case o.html == "-":
		return errors.New("--html wants the name of a file, as the results go to standard output")
	case sameFile(o.html, tracePath) || sameFile(o.html, o.question.Setup.Config.Name):
		return fmt.Errorf("--html would overwrite %s", o.html)
	}
	if _, err := os.Stat(filepath.Dir(o.html)); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}

func (o *replayOptions) read(path string, r io.Reader, bar *terminal.Bar) (*trace.Trace, error) {
	if path == "-" {
		return trace.Read(r, o.input)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r = f
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		r = bar.Reading(f, info.Size())
	}
	tr, err := trace.Read(r, o.input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tr, nil
}

// untilInterrupted abandons work when ctx ends, since neither a read of a pipe
// nor a replay can be stopped. The process is then about to exit.
func untilInterrupted[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	var result *T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
