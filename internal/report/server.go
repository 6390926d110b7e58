package report

import (
	"errors"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// A Server takes activators' streams and passes their reports to an aggregator.
type Server struct {
	reportv1.UnimplementedReportServiceServer
	Aggregator *Aggregator
	Log        *zap.Logger
	// Stopping is closed when the streams should end.
	Stopping <-chan struct{}
}

// Report implements the gRPC service.
func (s *Server) Report(stream reportv1.ReportService_ReportServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	id := first.GetActivator()
	if id == "" {
		return status.Error(codes.InvalidArgument, "the report does not name its activator")
	}
	s.Log.Info("activator connected", zap.String("activator", id))
	defer s.Log.Info("activator disconnected", zap.String("activator", id))
	s.Aggregator.record(first, time.Now())

	due, ended := make(chan struct{}, 1), make(chan error, 1)
	go func() { ended <- s.receive(stream, due) }() // It ends with the stream.
	var taught uint64                               // The version of the estimates that the activator has.
	for {
		answer, noticesChanged := s.Aggregator.answer(id, time.Now())
		answer.Estimates, taught = s.Aggregator.estimatesSince(taught)
		if err := stream.Send(answer); err != nil {
			return err
		}
		select {
		case <-due:
		case <-noticesChanged:
		case <-s.Stopping:
			return nil
		case err := <-ended:
			return err
		}
	}
}

func (s *Server) receive(stream reportv1.ReportService_ReportServer, due chan<- struct{}) error {
	for {
		report, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.Aggregator.record(report, time.Now())
		if !report.GetPartial() {
			select {
			case due <- struct{}{}:
			default:
			}
		}
	}
}
