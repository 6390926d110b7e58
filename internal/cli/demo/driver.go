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

// A driver stands in for KEDA and the HPA of one model. All that it knows of
// the demand comes through KEDA's protocol. It has no cooldown and no
// stabilisation, which would make a cycle take minutes.
type driver struct {
	scaler  pb.ExternalScalerClient
	cluster *cluster
	model   Model
	ref     *pb.ScaledObjectRef
	pushes  chan struct{}
}

// drive scales a script's models until ctx ends or a call fails.
func drive(ctx context.Context, scalerAddr string, cluster *cluster, script Script) error {
	conn, err := grpc.NewClient("passthrough:///"+scalerAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	group, ctx := errgroup.WithContext(ctx)
	for _, m := range script.Models {
		d := &driver{
			scaler: pb.NewExternalScalerClient(conn), cluster: cluster, model: m, pushes: make(chan struct{}, 1),
			ref: &pb.ScaledObjectRef{Namespace: "default", Name: m.Name, ScalerMetadata: map[string]string{"scalerAddress": scalerAddr}},
		}
		group.Go(func() error { return d.listen(ctx) })
		group.Go(func() error { return d.reconcile(ctx, script.PollInterval) })
	}
	return fmt.Errorf("the stand-in for KEDA: %w", group.Wait())
}

// listen passes on the scaler's pushes, and reopens a stream that ends with OK.
func (d *driver) listen(ctx context.Context) error {
	for {
		stream, err := d.scaler.StreamIsActive(ctx, d.ref)
		for err == nil {
			var push *pb.IsActiveResponse
			if push, err = stream.Recv(); push.GetResult() {
				select {
				case d.pushes <- struct{}{}:
				default:
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
}

// reconcile alone scales the model, so an old poll cannot undo a newer push.
func (d *driver) reconcile(ctx context.Context, interval time.Duration) error {
	for polls := time.Tick(interval); ; {
		var replicas int
		var err error
		select {
		case <-d.pushes:
			replicas = max(d.cluster.replicas(d.model.Name), 1)
		case <-polls:
			replicas, err = d.poll(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		if err := d.cluster.scale(d.model, replicas); err != nil {
			return err
		}
	}
}

// poll divides the work as a cluster does: KEDA chooses between none and some,
// and the HPA how many.
func (d *driver) poll(ctx context.Context) (replicas int, err error) {
	active, err := d.scaler.IsActive(ctx, d.ref)
	if err != nil || !active.GetResult() {
		return 0, err
	}
	metrics, err := d.scaler.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: d.ref, MetricName: scaler.MetricName})
	for _, metric := range metrics.GetMetricValues() {
		replicas += int(metric.GetMetricValue())
	}
	return max(replicas, 1), err
}
