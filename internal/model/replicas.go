package model

import "math"

// Ratio returns the fewest and the most replicas of a role, for those of its leader.
func (s *Settings) Ratio(leader int) (least, most int) {
	least, most = min(Ceil(float64(leader)*s.MinRatio), s.MaxReplicas), s.MaxReplicas
	if s.MaxRatio > 0 {
		most = max(least, int(min(float64(leader)*s.MaxRatio*(1+1e-9), float64(most))))
	}
	return least, most
}

// Ceil rounds replicas up, ignoring floating-point error: 4.2 / 1.4 is 3.
func Ceil(x float64) int {
	return int(math.Ceil(min(max(x, 0)*(1-1e-9), math.MaxInt32)))
}
