// Command capacity compares Rouse's learning of a capacity with other ways to size a model, on
// simulated engines that slow under load. It takes the two Azure traces and Mooncake's.
//
//	go run ./bench/capacity [flags] CONV CODE MOONCAKE
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

var (
	shapes  = flag.String("shapes", batching.ShapeNames(), "comma `list` of engines")
	seeds   = flag.String("seeds", "21,22,23", "comma `list` of seeds, for the traffic and the engines' noise")
	only    = flag.String("rules", "", "comma `list` of the rules to run; by default all")
	verbose = flag.Bool("v", false, "print each run")
)

// A result is that of one rule on one course.
type result struct {
	rule, traffic, shape string
	score
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() != 3 {
		log.Fatal("usage: capacity [flags] CONV CODE MOONCAKE")
	}
	if *only != "" {
		rules = slices.DeleteFunc(rules, func(r rule) bool { return !slices.Contains(list(*only), r.name) })
	}
	kinds := []traffic{
		fromLog("conv", read(flag.Arg(0)), 5),
		ramp,
		fromLog("moon", read(flag.Arg(2)), 5),
		shift,
		fromLog("code", read(flag.Arg(1)), 3),
	}
	var results []*result
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, kind := range kinds {
		for _, shape := range list(*shapes) {
			for _, seed := range list(*seeds) {
				results = append(results, start(&group, kind, shape, seed)...)
			}
		}
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
	report(results, kinds)
}

func list(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func read(path string) []trace.Request {
	f, err := os.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	tr, err := trace.Read(f, trace.Options{Tokens: true})
	if err != nil {
		log.Panicf("%s: %v", path, err)
	}
	return tr.Requests
}

// start runs every rule on one course. The results are complete once the group is.
func start(group *errgroup.Group, kind traffic, shape, seed string) (results []*result) {
	var c course
	var err error
	if c.shape, err = batching.ParseShape(shape); err != nil {
		log.Fatal("-shapes: ", err)
	}
	if c.seed, err = strconv.ParseUint(seed, 10, 64); err != nil {
		log.Fatal("-seeds: ", err)
	}
	c.requests = kind.make(c.shape, rand.New(rand.NewPCG(c.seed, 0)))
	for _, rule := range rules {
		r := &result{rule: rule.name, traffic: kind.name, shape: shape}
		results = append(results, r)
		group.Go(func() (err error) {
			r.score, err = rule.run(c)
			return err
		})
	}
	return results
}

func report(results []*result, kinds []traffic) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	if *verbose {
		for _, r := range results {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d turns\t%s\n", r.traffic, r.shape, r.rule, r.score, r.turns, r.note)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "GPU-hours, on time\tall")
	for _, kind := range kinds {
		fmt.Fprint(w, "\t", kind.name)
	}
	fmt.Fprintln(w, "\tturns on conv")
	for _, rule := range rules {
		fmt.Fprint(w, rule.name, "\t", mean(results, rule.name, ""))
		for _, kind := range kinds {
			fmt.Fprint(w, "\t", mean(results, rule.name, kind.name))
		}
		fmt.Fprintln(w, "\t", mean(results, rule.name, "conv").turns)
	}
}

// mean is geometric for the GPU-hours. An empty traffic stands for all.
func mean(results []*result, rule, traffic string) score {
	var logHours, onTime, turns, n float64
	for _, r := range results {
		if r.rule == rule && (traffic == "" || r.traffic == traffic) {
			logHours += math.Log(r.gpuHours)
			onTime += r.onTime
			turns += float64(r.turns)
			n++
		}
	}
	return score{gpuHours: math.Exp(logHours / n), onTime: onTime / n, turns: int(math.Round(turns / n))}
}

func (s score) String() string { return fmt.Sprintf("%.2f, %.1f%%", s.gpuHours, 100*s.onTime) }
