package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

var (
	start = time.Unix(1e9, 0)
	llama = &catalog.Model{Key: model.Key{Namespace: "ns", Name: "llama"}, Settings: &model.Settings{Window: 30 * time.Second}}
)

// arrivals is a whole report of one request in flight, and of so many that arrived 10 s ago.
func arrivals(activator string, sequence uint64, n uint32) *reportv1.ReportRequest {
	return &reportv1.ReportRequest{Activator: activator, Sequence: sequence, Models: []*reportv1.ModelDemand{
		{Namespace: "ns", Model: "llama", InFlight: 1, Arrivals: []uint32{n}, ArrivalAgesMs: []uint64{10_000}},
	}}
}

func TestLastReportOfEachActivatorIsSummed(t *testing.T) {
	g := NewAggregator(AggregatorConfig{LocalID: "self", OnChange: func(model.Key) {}})
	assert.False(t, g.Known())
	for _, r := range []*reportv1.ReportRequest{
		arrivals("a", 1, 1000), arrivals("a", 3, 1), arrivals("a", 2, 1000), arrivals("b", 1, 10), arrivals("self", 1, 1000),
	} {
		g.record(r, start)
	}
	assert.True(t, g.Known())
	assert.Equal(t, 11, g.Demand(llama, start).Arrivals)
	assert.Equal(t, 2, g.Demand(llama, start).InFlight)
}

func TestReportOfALostActivatorAgesOut(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	g.record(arrivals("a", 1, 5), start)
	for after, want := range map[time.Duration][2]int{19 * time.Second: {5, 1}, 20 * time.Second: {0, 1}, 30 * time.Second: {0, 0}} {
		d := g.Demand(llama, start.Add(after))
		assert.Equal(t, want, [2]int{d.Arrivals, d.InFlight}, after)
	}
}

func TestSteadyReportsAreNoChange(t *testing.T) {
	changes := 0
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) { changes++ }})
	g.record(arrivals("a", 1, 1), start)
	g.record(arrivals("a", 2, 9), start.Add(interval))
	assert.Equal(t, 1, changes)

	idle := arrivals("a", 3, 9)
	idle.Models[0].InFlight = 0
	g.record(idle, start.Add(2*interval))
	assert.Equal(t, 2, changes)
}

func TestPodIsDrainingOnceEveryLiveActivatorSaysSo(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	say := func(activator string, at time.Time, pods ...*reportv1.PodLoad) model.PodLoad {
		r := arrivals(activator, uint64(at.UnixNano()), 1)
		r.Models[0].Pods = pods
		g.record(r, at)
		return g.Loads(llama, at)["p"]
	}
	say("a", start)
	assert.Equal(t, model.PodLoad{Open: 1}, say("b", start, &reportv1.PodLoad{Name: "p", Open: 1, Draining: true}))
	assert.Equal(t, model.PodLoad{Open: 3, Draining: true}, say("a", start.Add(1), &reportv1.PodLoad{Name: "p", Open: 2, Draining: true}))
	idle := &reportv1.PodLoad{Name: "p", Draining: true}
	assert.Equal(t, model.PodLoad{Open: 2, Draining: true}, say("b", start.Add(2*silence), idle), "a is silent, and its streams may go on")
	assert.True(t, say("b", start.Add(time.Minute), idle).Drained())
}

func TestOutcomesOfLiveActivatorsAreSummed(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	for name, o := range map[string]model.Outcomes{"a": {Hold: time.Second, Ended: 5, Failed: 1}, "b": {Hold: 2 * time.Second, Ended: 3}} {
		r := arrivals(name, 1, 1)
		r.Models[0].Outcomes = encodeOutcomes(o)
		g.record(r, start)
	}
	outcomesAt := func(now time.Time) model.Outcomes {
		outcomes, _ := g.Outcomes(llama.Key, now)
		return outcomes
	}
	assert.Equal(t, model.Outcomes{Hold: 2 * time.Second, Ended: 8, Failed: 1}, outcomesAt(start))
	assert.Zero(t, outcomesAt(start.Add(2*silence)))
}

func TestConfirmationOfAnEarlierDrainDoesNotCount(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	drain := map[model.Key]model.Notice{llama.Key: {DrainingPods: []string{"p"}}}
	g.SetNotices(drain)
	assert.True(t, g.Loads(llama, start)["p"].Drained(), "there is no activator to wait for")
	confirms := func(seen uint64) bool {
		r := arrivals("a", seen, 1)
		r.HoldsSeen = &seen
		r.Models[0].Pods = []*reportv1.PodLoad{{Name: "p", Draining: true}}
		g.record(r, start)
		return g.Loads(llama, start)["p"].Drained()
	}
	assert.True(t, confirms(1))
	g.SetNotices(nil)
	g.SetNotices(drain)
	assert.False(t, confirms(1), "it has yet to hear that the first drain ended, and will then send requests")
	assert.True(t, confirms(3))
}
