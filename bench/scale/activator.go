package main

import (
	"context"
	"fmt"
	"time"

	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
	"github.com/rouse-scaler/rouse/test/proc"
)

const reportInterval = time.Second

// simulateActivator reports a full window for every active model each second,
// until ctx ends or the stream fails.
func simulateActivator(ctx context.Context, scalerAddr string, index int, s size) error {
	conn, err := dial(scalerAddr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// Activators start at different times, so their reports are spread.
	if err := proc.Sleep(ctx, reportInterval*time.Duration(index)/time.Duration(s.activators)); err != nil {
		return err
	}
	stream, err := reportv1.NewReportServiceClient(conn).Report(ctx)
	if err != nil {
		return err
	}

	report := &reportv1.ReportRequest{Activator: fmt.Sprintf("simulated-%d", index)}
	for i := range s.models {
		if s.isActive(i) {
			report.Models = append(report.Models, busyModel(i))
		}
	}
	for ticks := time.Tick(reportInterval); ; {
		report.Sequence++
		_ = stream.Send(report) // Recv gets the stream's true status.
		if _, err := stream.Recv(); err != nil {
			return fmt.Errorf("%s: %w", report.GetActivator(), err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func busyModel(i int) *reportv1.ModelDemand {
	m := &reportv1.ModelDemand{Namespace: namespace, Model: modelName(i), InFlight: 3, IdleMs: new(uint64(200))}
	for age := time.Duration(0); age < window; age += window / buckets {
		m.Arrivals = append(m.Arrivals, 1)
		m.ArrivalAgesMs = append(m.ArrivalAgesMs, uint64(age.Milliseconds()))
	}
	return m
}
