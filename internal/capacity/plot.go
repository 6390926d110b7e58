package capacity

import "math"

// A Mark is how long a usual request has taken on a pod that had about so many.
type Mark struct{ Load, Seconds float64 }

// A plot has the pace at each load, for people to look at. It sizes nothing.
type plot struct {
	bins      []Point
	byStreams bool
}

const (
	binsPerDoubling = 2
	plotMemory      = 60 // In samples of one bin.
)

func (p *plot) add(samples []Sample, byStreams bool) {
	if byStreams != p.byStreams {
		*p = plot{byStreams: byStreams}
	}
	for _, s := range samples {
		if byStreams && s.Steps > 0 {
			p.bin(s.Open).add(max(s.Open, 1), s.Flowing+s.Waiting, s.Steps)
		} else if load := ratio(s.TimedLoad, s.TimedSeconds); !byStreams && load > 0 {
			p.bin(load).add(load, s.TimedSeconds, s.TimedUnits)
		}
	}
}

// bin returns that of a load, made ready for one more sample.
func (p *plot) bin(load float64) *Point {
	i := int(math.Round(binsPerDoubling * math.Log2(max(load, 1))))
	for len(p.bins) <= i {
		p.bins = append(p.bins, Point{})
	}
	p.bins[i].fade(1 - 1.0/plotMemory)
	return &p.bins[i]
}

// Plot returns a mark for each load that has been seen, from the lightest.
func (l *Learner) Plot() (marks []Mark) {
	size := l.Answers.Size.Value()
	if l.plot.byStreams {
		size = l.Streams.Size.Value()
	}
	for _, bin := range l.plot.bins {
		if seconds := size * bin.Pace.Value(); seconds > 0 {
			marks = append(marks, Mark{bin.Load.Value(), seconds})
		}
	}
	return marks
}
