// Command swap measures what it costs to swap one model of a full pool for
// another, beyond the old pod's stop and the new one's load, through real KEDA.
//
//	test/isolate.sh go run ./bench/swap
//	test/isolate.sh go run ./bench/swap -direct -outages 12
//	test/isolate.sh go run ./bench/swap -models 40 -gpus 8 -kube-api-qps 100 -kube-api-burst 150
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	models  = flag.Int("models", 2, "models in the pool")
	gpus    = flag.Int("gpus", 1, "GPUs in the pool, and so resident models")
	swaps   = flag.Int("swaps", 20, "swaps to measure")
	direct  = flag.Bool("direct", false, "run with --direct-scale-down, and KEDA's default polling and cooldown")
	outages = flag.Int("outages", 0, "after the swaps, outages of every scaler to put a busy model through")
	qps     = flag.Int("kube-api-qps", 20, "KEDA's flag of that name; this is its default")
	burst   = flag.Int("kube-api-burst", 30, "KEDA's flag of that name; this is its default")
)

func main() {
	flag.Parse()
	if *gpus < 1 || *models <= *gpus || *swaps < 1 {
		fmt.Fprintln(os.Stderr, "want at least one GPU and one swap, and more models than GPUs")
		os.Exit(2)
	}
	opts := cluster.Options{
		HPASync:  15 * time.Second,
		KEDAArgs: []string{fmt.Sprint("--kube-api-qps=", *qps), fmt.Sprint("--kube-api-burst=", *burst)},
	}
	onrig.Main(opts, 15*time.Minute, run)
}

func run(ctx context.Context, r *rig.Rig) (err error) {
	config := rig.Config{Namespace: "swap", ReadOnly: !*direct, Args: []string{fmt.Sprint("--pool=main=", *gpus)}}
	in, err := r.Install(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	p := &pool{Install: in, gpus: r.LimitGPUs(in.Namespace, nil, *gpus)}
	if err := p.fill(ctx, *models, *gpus); err != nil {
		return err
	}

	var total, evict, admit, release []time.Duration
	for range *swaps {
		s, err := p.swap(ctx)
		if err != nil {
			return err
		}
		total = append(total, s.call.FirstToken.Sub(s.call.Sent)-stopTime-loadTime-rig.TokenInterval)
		evict = append(evict, s.evicted.Deleted.Sub(s.call.Sent))
		admit = append(admit, s.loaded.Created.Sub(s.evicted.Gone))
		release = append(release, s.call.FirstToken.Sub(s.loaded.Ready)-rig.TokenInterval)
	}
	if refused := p.gpus.Refused(); len(refused) > 0 {
		return fmt.Errorf("pods were Pending for want of a GPU: %+v", refused)
	}

	fmt.Printf("%d swaps; %d models, %d resident; KEDA at %d calls a second, burst %d\n", *swaps, *models, *gpus, *qps, *burst)
	fmt.Println("Beyond the stop and the load   ", onrig.Spread(total))
	fmt.Println("  request to old pod deleted   ", onrig.Spread(evict))
	fmt.Println("  old pod gone to new one made ", onrig.Spread(admit))
	fmt.Println("  new pod ready to answer begun", onrig.Spread(release))
	if *outages > 0 {
		return p.outlast(ctx, *outages)
	}
	return nil
}
