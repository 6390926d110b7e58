package main

import (
	"math"
	"slices"
	"time"
)

type latencies []time.Duration

// quantile returns the sample of nearest rank, or zero if there is none.
func (l latencies) quantile(q float64) time.Duration {
	if len(l) == 0 {
		return 0
	}
	rank := int(math.Ceil(q * float64(len(l))))
	return slices.Sorted(slices.Values(l))[rank-1].Round(10 * time.Microsecond)
}
