package model

import (
	"cmp"
	"errors"
	"time"
)

// plainCapacityRPS is that of a workload whose capacity is neither stated nor can be measured.
const plainCapacityRPS = 1

// chooseCapacity settles whether a model learns its capacity, and if not, what that is.
func (s *Settings) chooseCapacity(defaults Defaults) {
	if s.CapacityRPS > 0 || defaults.SizedByMetric {
		return
	}
	s.Learns = defaults.CapacityRPS == 0 && s.TakesRequests() && !s.Plain
	// With maxConcurrency, the load sizes it. Variants must still be compared by a capacity.
	byRate := s.MaxConcurrency == 0 || s.Sharing == SharedByCost
	if byRate && !s.Learns {
		s.CapacityRPS = cmp.Or(defaults.CapacityRPS, plainCapacityRPS)
	}
}

// parseTarget wants a unit, since a bare 50 could be meant as seconds or as milliseconds.
func parseTarget(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("want a time with its unit, such as 2s or 50ms")
	}
	return d, nil
}

// checkTargets rejects those of a model that does not learn. The defaults must have been filled in.
func (s *Settings) checkTargets(defaults Defaults, reject func(key string, err error)) {
	if s.Learns {
		return
	}
	why := "capacityRPS, which states the capacity"
	switch {
	case s.CountOnly:
		why = "--mirror, as Rouse sees no answers"
	case s.Follows != "":
		why = "follows, as such a role takes no traffic"
	case s.Plain:
		why = "a plain service; name its model to have its capacity measured"
	case defaults.SizedByMetric:
		why = "KServe's metric"
	case defaults.CapacityRPS > 0:
		why = "--capacity-rps, which states the capacity"
	}
	if s.TargetTTFT > 0 {
		reject("targetTTFT", errors.New("has no effect with "+why))
	}
	if s.TargetTPOT > 0 {
		reject("targetTPOT", errors.New("has no effect with "+why))
	}
}
