package capacity

// A Mean is the ratio of two sums, of which the older terms count for less.
type Mean struct{ Sum, Weight float64 }

// Value returns zero until there is any weight.
func (m Mean) Value() float64 { return ratio(m.Sum, m.Weight) }

// above compares even a mean that has a sum and no weight yet.
func (m Mean) above(value float64) bool { return m.Sum > value*m.Weight }

func (m *Mean) add(sum, weight float64) {
	m.Sum += sum
	m.Weight += weight
}

// fade keeps a share of the past.
func (m *Mean) fade(keep float64) {
	m.Sum *= keep
	m.Weight *= keep
}

// A memory is how far back a mean goes: over so many seconds, and at least so much weight.
type memory struct{ seconds, weight float64 }

// keep returns the share of the past that stays when one second adds so much weight.
func (m memory) keep(weight float64) float64 { return 1 - min(1/m.seconds, ratio(weight, m.weight)) }

// learn adds one second.
func (m *Mean) learn(second Mean, within memory) {
	m.fade(within.keep(second.Weight))
	m.add(second.Sum, second.Weight)
}
