// Command fleet measures Rouse and real KEDA with many ScaledObjects: what each
// uses, and how a wake compares with that of a lone model.
//
//	test/isolate.sh go run ./bench/fleet
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	models  = flag.Int("models", 1000, "ScaledObjects in all")
	awake   = flag.Int("awake", 50, "models that get a request every 2 s")
	polling = flag.Int("polling-interval", 30, "each model's pollingInterval; this is KEDA's default")
	qps     = flag.Int("kube-api-qps", 100, "KEDA's flag of that name; its burst is half as much again")
)

func main() {
	flag.Parse()
	kedaMetrics := cluster.FreeAddr().String()
	opts := cluster.Options{
		HPASync:  15 * time.Second,
		KEDAArgs: []string{fmt.Sprint("--kube-api-qps=", *qps), fmt.Sprint("--kube-api-burst=", *qps*3/2), "--metrics-bind-address=" + kedaMetrics},
	}
	onrig.Main(opts, time.Hour, func(ctx context.Context, r *rig.Rig) error { return run(ctx, r, kedaMetrics) })
}

func run(ctx context.Context, r *rig.Rig, kedaMetrics string) error {
	if *awake < 0 || *awake >= *models {
		return errors.New("want more models than are awake")
	}
	// It ends with the cluster, which spares KEDA the deletion of every model.
	in, err := r.Install(ctx, rig.Config{Namespace: "fleet", ReadOnly: true})
	if err != nil {
		return err
	}
	alone, err := onrig.TimeWakes(ctx, in)
	if err != nil {
		return err
	}
	fmt.Println("From a first request to replicas: 1, alone:", onrig.Spread(alone))

	began := time.Now()
	if err := deploy(ctx, in); err != nil {
		return err
	}
	fmt.Printf("KEDA took up %d ScaledObjects in %v\n", *models, time.Since(began).Round(time.Second))
	var stops []func() rig.Calls
	for i := range *awake {
		request := rig.Request{Model: name(i), Tokens: 1}
		if err := in.Chat(ctx, request).Err; err != nil {
			return err
		}
		stops = append(stops, in.Load(ctx, request, 0.5))
	}
	if err := reportUsage(ctx, in, kedaMetrics); err != nil {
		return err
	}
	among, err := onrig.TimeWakes(ctx, in)
	if err != nil {
		return err
	}
	fmt.Printf("From a first request to replicas: 1, among %d with %d awake: %s\n", *models, *awake, onrig.Spread(among))
	for _, stop := range stops {
		err = errors.Join(err, stop().Err())
	}
	return err
}

func name(i int) string { return fmt.Sprintf("m%04d", i) }

// deploy adds all but the model that is timed, and waits for KEDA to make their HPAs.
func deploy(ctx context.Context, in *rig.Install) error {
	var applying errgroup.Group
	applying.SetLimit(4)
	for i := range *models - 1 {
		m := rig.Model{Name: name(i), Spec: rig.Fields{"pollingInterval": *polling, "cooldownPeriod": 300}}
		applying.Go(func() error { return errors.Join(in.ApplyWorkload(ctx, m), in.ApplyScaledObject(ctx, m)) })
	}
	if err := applying.Wait(); err != nil {
		return err
	}
	for {
		hpas, err := in.Kubectl(ctx, "", "get", "hpa", "--no-headers")
		if err != nil || strings.Count(hpas, "keda-hpa-") == *models {
			return err
		}
		if err := rig.Sleep(ctx, 5*time.Second); err != nil {
			return err
		}
	}
}
