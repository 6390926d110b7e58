package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rouse-scaler/rouse/internal/scaler"
)

// A fakeKEDA stands in for KEDA and the HPA of one model. All that it knows of
// the demand comes through KEDA's protocol. It has no cooldown and no
// stabilisation, which would make a cycle take minutes.
type fakeKEDA struct {
	scaler  pb.ExternalScalerClient
	cluster *cluster
	model   Model
	ref     *pb.ScaledObjectRef
	pushes  chan struct{}
}

// runFakeKEDA scales a script's models until ctx ends or a call fails.
func runFakeKEDA(ctx context.Context, scalerAddr string, cluster *cluster, script Script) error {
	conn, err := grpc.NewClient("passthrough:///"+scalerAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	group, ctx := errgroup.WithContext(ctx)
	for _, m := range script.Models {
		k := &fakeKEDA{
			scaler: pb.NewExternalScalerClient(conn), cluster: cluster, model: m, pushes: make(chan struct{}, 1),
			ref: &pb.ScaledObjectRef{Namespace: "default", Name: m.Name, ScalerMetadata: map[string]string{"scalerAddress": scalerAddr}},
		}
		group.Go(func() error { return k.listen(ctx) })
		group.Go(func() error { return k.reconcile(ctx, script.PollInterval) })
	}
	return fmt.Errorf("the stand-in for KEDA: %w", group.Wait())
}

// listen passes on the scaler's pushes, and reopens a stream that ends with OK.
func (k *fakeKEDA) listen(ctx context.Context) error {
	for {
		stream, err := k.scaler.StreamIsActive(ctx, k.ref)
		for err == nil {
			var push *pb.IsActiveResponse
			if push, err = stream.Recv(); push.GetResult() {
				select {
				case k.pushes <- struct{}{}:
				default:
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
}

// reconcile is the only goroutine that scales the model, so an old poll cannot undo a newer push.
func (k *fakeKEDA) reconcile(ctx context.Context, interval time.Duration) error {
	for polls := time.Tick(interval); ; {
		var replicas int
		var err error
		select {
		case <-k.pushes:
			replicas = max(k.cluster.replicas(k.model.Name), 1)
		case <-polls:
			replicas, err = k.poll(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		if err := k.cluster.scale(k.model, replicas); err != nil {
			return err
		}
	}
}

// poll divides the work as a cluster does: KEDA chooses between none and some,
// and the HPA how many.
func (k *fakeKEDA) poll(ctx context.Context) (replicas int, err error) {
	active, err := k.scaler.IsActive(ctx, k.ref)
	if err != nil || !active.GetResult() {
		return 0, err
	}
	metrics, err := k.scaler.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: k.ref, MetricName: scaler.MetricName})
	for _, metric := range metrics.GetMetricValues() {
		replicas += int(metric.GetMetricValue())
	}
	return max(replicas, 1), err
}
