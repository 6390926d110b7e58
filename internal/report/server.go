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

// A Server takes activators' streams and records them in a ledger.
type Server struct {
	reportv1.UnimplementedReportServiceServer
	Ledger *Ledger
	Log    *zap.Logger
	// Stopping is closed when the streams should end.
	Stopping <-chan struct{}
}

// Report implements the gRPC service.
func (s *Server) Report(stream reportv1.ReportService_ReportServer) error {
	for first := true; ; first = false {
		report, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		id := report.GetActivator()
		if id == "" {
			return status.Error(codes.InvalidArgument, "the report does not name its activator")
		}
		if first {
			s.Log.Info("activator connected", zap.String("activator", id))
			defer s.Log.Info("activator disconnected", zap.String("activator", id))
		}
		now := time.Now()
		s.Ledger.record(report, now)

		select {
		case <-s.Stopping: // Seen within an interval, as reports keep coming.
			return nil
		default:
		}
		if report.GetPartial() {
			continue
		}
		var answer reportv1.ReportResponse
		for key, usage := range s.Ledger.peersOf(id, now) {
			answer.Peers = append(answer.Peers, &reportv1.PeerUsage{Namespace: key.Namespace, Model: key.Name, Usage: encodeUsage(usage)})
		}
		if err := stream.Send(&answer); err != nil {
			return err
		}
	}
}
