// Package scaler is the gRPC service that KEDA calls.
package scaler

import (
	"context"
	"sync"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// MetricName is the name of the metric in KEDA and in the HPA.
const MetricName = "rouse-desired-replicas"

// catalogLag is how long a call waits for an object that KEDA has seen and the
// catalog has not. It is short, since KEDA cannot act on a push meanwhile.
const catalogLag = 2 * time.Second

// Config configures a Service.
type Config struct {
	Catalog *catalog.Catalog
	// CheckTrigger says what is wrong with a trigger as KEDA has it.
	CheckTrigger func(ref model.Ref, metadata map[string]string) error
	// Settle waits until the demand is known.
	Settle func(context.Context) error
	Decide func(*catalog.Workload, time.Time) autoscale.Decision
	// Floor, if set, returns the least number that KEDA may be given.
	Floor func(autoscale.Decision) int
	// BeforePush, if set, is called and waited for ahead of each push.
	BeforePush func(context.Context, autoscale.Decision)
	// Stopping is closed when the streams should end.
	Stopping <-chan struct{}
}

// A Service scales through KEDA. It answers KEDA's polls,
// and pushes a wake at once. Its calls have no side effects on the numbers.
type Service struct {
	pb.UnimplementedExternalScalerServer
	Config

	// renewed has the model.Ref of each workload whose last stream ended with OK.
	renewed sync.Map

	mu      sync.Mutex
	inboxes map[model.Ref][]chan *autoscale.Decision // One for each open stream.
}

// New returns a service.
func New(cfg Config) *Service {
	return &Service{Config: cfg, inboxes: map[model.Ref][]chan *autoscale.Decision{}}
}

// GetMetricSpec always succeeds: KEDA hides its errors, and without a spec it
// never calls GetMetrics, whose errors it does show.
func (s *Service) GetMetricSpec(context.Context, *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	return &pb.GetMetricSpecResponse{
		MetricSpecs: []*pb.MetricSpec{{MetricName: MetricName, TargetSize: 1, TargetSizeFloat: 1}},
	}, nil
}

// GetMetrics gives the desired replicas. Against a target of 1, that is the
// number that the HPA arrives at.
func (s *Service) GetMetrics(ctx context.Context, req *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	n, err := s.desired(ctx, req.GetScaledObjectRef())
	if err != nil {
		return nil, err
	}
	return &pb.GetMetricsResponse{
		MetricValues: []*pb.MetricValue{{MetricName: MetricName, MetricValue: int64(n), MetricValueFloat: float64(n)}},
	}, nil
}

// IsActive says whether any replica is desired.
func (s *Service) IsActive(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	n, err := s.desired(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &pb.IsActiveResponse{Result: n > 0}, nil
}

// desired gives a number wherever an error could stop a model that is in use.
// After any error KEDA drops its scalers, and a poll that then finds none counts
// as inactive.
func (s *Service) desired(ctx context.Context, called *pb.ScaledObjectRef) (int, error) {
	if err := s.Settle(ctx); err != nil {
		return 0, status.FromContextError(err).Err()
	}
	ref := refOf(called)
	refuse := func(err error) (int, error) { return 0, status.Errorf(codes.FailedPrecondition, "%s: %v", ref, err) }
	badTrigger := s.CheckTrigger(ref, called.GetScalerMetadata())
	if badTrigger != nil && s.Catalog.Table().Workload(ref) == nil {
		return refuse(badTrigger)
	}
	w, err := s.find(ctx, ref)
	if err != nil {
		return 0, err
	} else if !w.Live() {
		return refuse(w.Problem())
	}

	d := s.Decide(w, time.Now())
	n, running := d.Replicas, w.Status().Replicas
	if s.Floor != nil {
		n = max(n, s.Floor(d))
	}
	switch {
	case !w.Scalable() && d.Demand.InUse() && running > 0:
		n = running // As for a scaler that started after a bad edit, and never saw good settings.
	case !w.Scalable():
		return refuse(w.Problem())
	case badTrigger != nil && n+running == 0:
		return refuse(badTrigger)
	}
	if w.Multiplied {
		n = min(n, 1) // A factor of 1 keeps its size.
	}
	return n, nil
}

// find returns the workload that KEDA calls about.
func (s *Service) find(ctx context.Context, ref model.Ref) (*catalog.Workload, error) {
	var expired <-chan time.Time
	for {
		table := s.Catalog.Table()
		if w := table.Workload(ref); w != nil {
			return w, nil
		}
		if expired == nil {
			expired = time.After(catalogLag)
		}
		select {
		case <-table.Replaced():
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		case <-expired:
			if !table.Loaded() {
				return nil, status.Errorf(codes.Unavailable, "%s: Rouse has not loaded its models yet", ref)
			}
			return nil, status.Errorf(codes.NotFound, "%s: Rouse knows no ScaledObject or file entry of this name", ref)
		}
	}
}

func refOf(called *pb.ScaledObjectRef) model.Ref {
	return model.Ref{Namespace: called.GetNamespace(), Name: called.GetName()}
}

// Prune drops what is kept for objects that are gone, and returns how many
// items that was.
func (s *Service) Prune(time.Time) (dropped int) {
	table := s.Catalog.Table()
	for ref := range s.renewed.Range {
		if table.Workload(ref.(model.Ref)) == nil {
			s.renewed.Delete(ref)
			dropped++
		}
	}
	return dropped
}
