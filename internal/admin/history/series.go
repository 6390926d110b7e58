package history

import (
	"math"
	"slices"
)

// A point holds from its time until the next one's.
type point struct {
	at             uint32 // Seconds since the history began.
	rate           float32
	desired, ready uint16
}

func newPoint(at uint32, l Level) point {
	return point{at, float32(l.Rate), uint16(min(l.Desired, math.MaxUint16)), uint16(min(l.Ready, math.MaxUint16))}
}

func (p point) sameReplicas(q point) bool { return p.desired == q.desired && p.ready == q.ready }

// A series has a point for each change, so a steady model takes no memory. Before
// the first point all values are zero, unless the series is truncated.
type series struct {
	points    []point
	truncated bool // Its oldest points were dropped to stay within the limit.
}

func (s *series) last() point {
	if len(s.points) == 0 {
		return point{}
	}
	return s.points[len(s.points)-1]
}

// add appends p if it is a change, and leaves at most limit points.
func (s *series) add(p point, limit int) {
	for len(s.points) > 1 && p.at-s.points[1].at > spanSeconds {
		s.points = slices.Delete(s.points, 0, 1)
	}
	if len(s.points) == 1 && s.points[0] == (point{at: s.points[0].at}) && p.at-s.points[0].at > spanSeconds {
		*s = series{}
	}
	last := s.last()
	changed := p.rate != last.rate || !p.sameReplicas(last)
	for len(s.points) > limit || changed && len(s.points) == limit {
		s.dropPoint(p.at)
	}
	if changed {
		s.points = append(s.points, p)
	}
	if cap(s.points) > limit+limit/4 {
		s.points = append(make([]point, 0, limit), s.points...)
	}
}

// dropPoint drops the change of rate that a plot would miss least: a small, brief or
// old one. Changes of replicas go only when nothing else is left, oldest first.
func (s *series) dropPoint(now uint32) {
	victim, least := 0, math.Inf(1)
	for i := 1; i < len(s.points)-1; i++ {
		before, p, after := s.points[i-1], s.points[i], s.points[i+1]
		if !p.sameReplicas(before) {
			continue
		}
		if loss := math.Abs(float64(p.rate-before.rate)) * float64(after.at-p.at) / float64(now-p.at+1); loss < least {
			victim, least = i, loss
		}
	}
	s.truncated = s.truncated || victim == 0
	s.points = slices.Delete(s.points, victim, victim+1)
}
