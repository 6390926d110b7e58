package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	prom "github.com/prometheus/common/model"

	"github.com/rouse-scaler/rouse/test/proc"
	"github.com/rouse-scaler/rouse/test/rig"
)

// period covers whole rounds of KEDA's polls and of the HPA.
const period = time.Minute

// A reading is what Rouse's processes and KEDA's operator have used so far.
type reading struct {
	rouse []proc.Usage
	keda  map[string]float64 // Its metrics, summed by name.
}

// reportUsage prints what the processes use over a period.
func reportUsage(ctx context.Context, in *rig.Install, kedaMetrics string) error {
	before, err := read(ctx, in, kedaMetrics)
	if err != nil {
		return err
	}
	if err := rig.Sleep(ctx, period); err != nil {
		return err
	}
	after, err := read(ctx, in, kedaMetrics)
	if err != nil {
		return err
	}
	for i, p := range in.Processes() {
		fmt.Printf("%-12s %.3f cores, peak RSS %v\n", p.Name, (after.rouse[i].CPU-before.rouse[i].CPU).Seconds()/period.Seconds(), after.rouse[i].PeakRSS)
	}
	rate := func(name string) float64 { return (after.keda[name] - before.keda[name]) / period.Seconds() }
	fmt.Printf("%-12s %.3f cores, RSS %v, %.1f API calls a second\n", "KEDA",
		rate("process_cpu_seconds_total"), proc.Bytes(after.keda["process_resident_memory_bytes"]), rate("rest_client_requests_total"))
	return nil
}

func read(ctx context.Context, in *rig.Install, kedaMetrics string) (reading, error) {
	r := reading{keda: map[string]float64{}}
	for _, p := range in.Processes() {
		usage, err := proc.UsageOf(p.Pid())
		if err != nil {
			return r, err
		}
		r.rouse = append(r.rouse, usage)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+kedaMetrics+"/metrics", nil)
	if err != nil {
		return r, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return r, err
	}
	defer func() { _ = resp.Body.Close() }()
	parser := expfmt.NewTextParser(prom.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	for name, family := range families {
		for _, m := range family.GetMetric() {
			r.keda[name] += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return r, err
}
