// Command scale measures what the scaler costs with many models and activators.
//
// The scaler and one activator are the real binaries. The other activators and
// KEDA are simulated, over the real protocols. The run at a tenth of the size
// keeps all 20 activators, so that its reports too are a tenth of the work.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"text/tabwriter"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

// The targets at full size.
const (
	maxRSS        = 150 * proc.MiB
	maxCores      = 0.25
	maxGetMetrics = 2 * time.Millisecond
	// wakeSlack is how much slower than with one model the median wake may be.
	wakeSlack = time.Millisecond
)

// A size is the load of one run. The activators include the real one.
type size struct{ models, active, activators int }

var (
	single = size{models: 1, activators: 1}
	tenth  = size{models: 500, active: 50, activators: 20}
	full   = size{models: 5000, active: 500, activators: 20}
)

func main() {
	duration := flag.Duration("duration", time.Minute, "time to measure for, at each size")
	flag.Parse()
	// This process has 10,000 goroutines. Its own collections would be taken for
	// the scaler's latency, so they are made rare.
	debug.SetGCPercent(1000)
	proc.Main(func(ctx context.Context, bench *proc.Bench) error {
		if *duration < pollingInterval {
			return errors.New("-duration must cover KEDA's polling interval of " + pollingInterval.String())
		}
		results := map[size]*result{}
		for _, s := range []size{single, tenth, full} {
			fmt.Printf("measuring: models %d, active %d, activators %d\n", s.models, s.active, s.activators)
			var err error
			if results[s], err = measure(ctx, bench, s, *duration); err != nil {
				return err
			}
		}
		report(results[single], results[tenth], results[full])
		return nil
	})
}

func report(single, tenth, full *result) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\n\tone model\ta tenth\tfull")
	row := func(label string, cell func(*result) any) {
		_, _ = fmt.Fprintf(table, "%s\t%v\t%v\t%v\n", label, cell(single), cell(tenth), cell(full))
	}
	row("peak RSS", func(r *result) any { return r.peakRSS })
	row("CPU, in cores", func(r *result) any { return fmt.Sprintf("%.3f", r.cores) })
	row("GetMetrics calls", func(r *result) any { return len(r.getMetrics) })
	row("  p50", func(r *result) any { return r.getMetrics.quantile(0.5) })
	row("  p99", func(r *result) any { return r.getMetrics.quantile(0.99) })
	row("wakes, request to push", func(r *result) any { return len(r.wakes) })
	row("  p50", func(r *result) any { return r.wakes.quantile(0.5) })
	row("  slowest", func(r *result) any { return r.wakes.quantile(1) })
	row("then a scrape: CPU", func(r *result) any { return r.scrapeCPU })
	row("  peak RSS", func(r *result) any { return r.scrapePeakRSS })
	_ = table.Flush()

	fmt.Println()
	p99, wake, fastWake := full.getMetrics.quantile(0.99), full.wakes.quantile(0.5), single.wakes.quantile(0.5)
	proc.Verdict(full.peakRSS < maxRSS, "peak RSS %v (target: under %v)", full.peakRSS, maxRSS)
	proc.Verdict(full.cores < maxCores, "%.3f of a core (target: under %v)", full.cores, maxCores)
	proc.Verdict(p99 < maxGetMetrics, "GetMetrics p99 %v (target: under %v)", p99, maxGetMetrics)
	proc.Verdict(wake <= fastWake+wakeSlack, "median wake %v (target: within %v of one model's %v)", wake, wakeSlack, fastWake)
	cpu, memory := full.cores/tenth.cores, full.peakRSS/tenth.peakRSS
	proc.Verdict(cpu <= 10 && memory <= 10, "ten times the work takes %.1f times the CPU and %.1f times the memory (target: at most 10)", cpu, float64(memory))
}
