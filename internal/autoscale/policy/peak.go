package policy

import "time"

// A Peak is the highest of the values of a recent span of time.
type Peak struct {
	falling []sample // Each is lower and later than the one before.
}

type sample struct {
	at    time.Time
	value float64
}

// Add records a value, and forgets those that are older than span.
func (p *Peak) Add(value float64, now time.Time, span time.Duration) {
	kept := p.falling
	for len(kept) > 0 && kept[len(kept)-1].value <= value {
		kept = kept[:len(kept)-1]
	}
	for len(kept) > 0 && now.Sub(kept[0].at) >= span {
		kept = kept[1:]
	}
	kept = append(kept, sample{now, value})
	p.falling = kept
}

// Value returns the peak as of the last Add.
func (p *Peak) Value() float64 {
	if len(p.falling) == 0 {
		return 0
	}
	return p.falling[0].value
}
