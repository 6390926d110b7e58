package scrape

import (
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// retention is the span that an operation over time covers, as in the add-on
// for which KServe writes its triggers.
const retention = 2 * time.Minute

// A series is the history of one metric over one object's pods.
type series struct {
	name   string
	pods   map[string]*float64 // Each pod's last good value; nil if it has had none.
	rounds []round             // Oldest first.
	batch  batch
	err    error // Of some pod, in the last round.
}

type round struct {
	at       time.Time
	sum      float64
	increase float64 // Since the round before, taking the metric for a counter.
}

func (s *series) add(results map[string]result, now time.Time) {
	if len(results) == 0 {
		*s = series{name: s.name} // The next wake starts afresh.
		return
	}
	pods, r := make(map[string]*float64, len(results)), round{at: now}
	s.err = nil
	s.batch.add(results)
	for addr, result := range results {
		last := s.pods[addr]
		switch {
		case result.err != nil:
			// Unknown is not zero: the pod keeps its last value.
			s.err = fmt.Errorf("cannot read podMetric from %s: %w", addr, result.err)
		case last == nil:
			last = &result.value
		case result.value >= *last:
			r.increase, last = r.increase+result.value-*last, &result.value
		default: // The counter was reset.
			r.increase, last = r.increase+result.value, &result.value
		}
		if pods[addr] = last; last != nil {
			r.sum += *last
		}
	}
	s.pods = pods
	s.rounds = append(slices.DeleteFunc(s.rounds, func(r round) bool { return now.Sub(r.at) >= retention }), r)
}

// reduce needs at least one round.
func (s *series) reduce(op model.Operation) float64 {
	first, last := s.rounds[0], s.rounds[len(s.rounds)-1]
	total, least, most, increase := 0.0, first.sum, first.sum, -first.increase
	for _, r := range s.rounds {
		total, least, most, increase = total+r.sum, min(least, r.sum), max(most, r.sum), increase+r.increase
	}
	switch op {
	case model.Avg:
		return total / float64(len(s.rounds))
	case model.Min:
		return least
	case model.Max:
		return most
	case model.Count:
		return float64(len(s.rounds))
	case model.Rate:
		return increase / max(last.at.Sub(first.at), interval).Seconds()
	default:
		return last.sum
	}
}
