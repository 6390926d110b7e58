package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/disrupt"
	"github.com/rouse-scaler/rouse/test/rig"
)

// A tally sums the trials of one kind.
type tally struct {
	trials, exposed, busyFirst int
	long, short                rig.Calls
}

// report prints the outcomes, and returns what went wrong in them.
func report(outcomes []disrupt.Outcome) error {
	var kinds []string
	var idle, busy []time.Duration
	tallies := map[string]tally{}
	for i, o := range outcomes {
		kind := plan(i).Name
		t, seen := tallies[kind]
		if !seen {
			kinds = append(kinds, kind)
		}
		t.trials, t.exposed = t.trials+1, t.exposed+o.Exposed()
		t.long, t.short = append(t.long, o.Long...), append(t.short, o.Short...)
		if o.BusyWentBeforeIdle() {
			t.busyFirst++
		}
		tallies[kind] = t
		moreIdle, moreBusy := o.Lingered()
		idle, busy = append(idle, moreIdle...), append(busy, moreBusy...)
	}

	var errs []error
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tTRIALS\tPODS TOLD TO STOP MID-STREAM\tLONG STREAMS CUT\tSHORT STREAMS FAILED")
	for _, kind := range kinds {
		t := tallies[kind]
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\n", kind, t.trials, t.exposed, failed(t.long), failed(t.short))
		errs = append(errs, t.long.Err(), t.short.Err())
	}
	errs = append(errs, table.Flush())

	if idle != nil {
		fmt.Println("From being told to stop until an idle pod was gone:", onrig.Spread(idle))
	}
	if busy != nil {
		fmt.Println("From the end of its stream until a busy pod was gone:", onrig.Spread(busy))
	}
	downs := tallies[scaleDown.Name]
	fmt.Printf("Scale-downs in which a busy pod went while an idle one stayed: %d of %d\n", downs.busyFirst, downs.trials)
	if *direct && downs.busyFirst > 0 {
		errs = append(errs, errors.New("with --direct-scale-down, an idle pod must go before a busy one"))
	}
	return errors.Join(errs...)
}

func failed(calls rig.Calls) string {
	n := 0
	for _, call := range calls {
		if call.Err != nil {
			n++
		}
	}
	return fmt.Sprintf("%d of %d", n, len(calls))
}
