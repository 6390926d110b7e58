package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"

	"github.com/rouse-scaler/rouse/internal/scaler"
	"github.com/rouse-scaler/rouse/test/proc"
)

// The defaults of KEDA, which polls every object, and of the HPA, which polls
// those that have replicas.
const (
	pollingInterval = 30 * time.Second
	hpaInterval     = 15 * time.Second
)

// A keda makes the calls that KEDA makes, and checks the answers.
type keda struct {
	client pb.ExternalScalerClient
	size   size
	pushes chan time.Time // When the woken model was pushed.

	mu         sync.Mutex
	getMetrics latencies
}

func newKEDA(conn *grpc.ClientConn, s size) *keda {
	return &keda{client: pb.NewExternalScalerClient(conn), size: s, pushes: make(chan time.Time, 1)}
}

func refOf(model int) *pb.ScaledObjectRef {
	return &pb.ScaledObjectRef{
		Namespace: namespace, Name: modelName(model),
		ScalerMetadata: map[string]string{"scalerAddress": "rouse-scaler.rouse:50051", "capacityRPS": fmt.Sprint(capacityRPS)},
	}
}

// listen holds a model's stream open until ctx ends or the stream fails.
func (k *keda) listen(ctx context.Context, model int) error {
	for {
		stream, err := k.client.StreamIsActive(ctx, refOf(model))
		for err == nil {
			if _, err = stream.Recv(); err == nil {
				err = k.pushed(model)
			}
		}
		if !errors.Is(err, io.EOF) {
			return fmt.Errorf("the stream of %s: %w", modelName(model), err)
		}
	}
}

func (k *keda) pushed(model int) error {
	switch {
	case model == woken:
		select {
		case k.pushes <- time.Now():
		default:
		}
	case !k.size.isActive(model):
		return errors.New("a sleeping model was pushed")
	}
	return nil
}

// poll asks about a model at an interval, until ctx ends or an answer is wrong.
func (k *keda) poll(ctx context.Context, model int, interval time.Duration) error {
	// Objects are made at different times, so their polls are spread.
	if err := proc.Sleep(ctx, rand.N(interval)); err != nil {
		return err
	}
	for ticks := time.Tick(interval); ; {
		if err := k.ask(ctx, model); err != nil {
			return fmt.Errorf("%s: %w", modelName(model), err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (k *keda) ask(ctx context.Context, model int) error {
	ref := refOf(model)
	if _, err := k.client.GetMetricSpec(ctx, ref); err != nil {
		return err
	}
	began := time.Now()
	metrics, err := k.client.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref, MetricName: scaler.MetricName})
	if err != nil {
		return err
	}
	took := time.Since(began)
	k.mu.Lock()
	k.getMetrics = append(k.getMetrics, took)
	k.mu.Unlock()

	active, err := k.isActive(ctx, model)
	if err != nil || model == woken {
		return err
	}
	want, values := k.size.replicas(model), metrics.GetMetricValues()
	if len(values) != 1 || values[0].GetMetricValue() != want || active != (want > 0) {
		return fmt.Errorf("want %d replicas, got %v and active=%t", want, values, active)
	}
	return nil
}

func (k *keda) isActive(ctx context.Context, model int) (bool, error) {
	answer, err := k.client.IsActive(ctx, refOf(model))
	return answer.GetResult(), err
}

func (k *keda) latencies() latencies {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.getMetrics)
}
