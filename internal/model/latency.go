package model

import (
	"math"
	"slices"
	"time"
)

// Latency is what the streams of about the last OutcomeWindow have met. It is for people to read, and sizes nothing.
type Latency struct {
	// FirstToken is from a request's arrival, and InServer the part of that after it went to its pod.
	FirstToken, InServer Histogram
	PerToken             Histogram
	// ByWorkload is for a model that several may share. It has requests of every kind, and not only streams.
	ByWorkload map[string]Served
}

// Served is how the requests that one workload has had have fared.
type Served struct {
	Ended, Failed int
	// Both times start when a request goes to its pod. Duration is of those that succeeded.
	FirstToken, Duration Histogram
}

func (s Served) plus(o Served) Served {
	return Served{s.Ended + o.Ended, s.Failed + o.Failed, s.FirstToken.plus(o.FirstToken), s.Duration.plus(o.Duration)}
}

// Plus returns that of two activators, or of two times, together.
func (l Latency) Plus(o Latency) Latency {
	sum := Latency{
		FirstToken: l.FirstToken.plus(o.FirstToken),
		InServer:   l.InServer.plus(o.InServer),
		PerToken:   l.PerToken.plus(o.PerToken),
	}
	for _, part := range []Latency{l, o} {
		for name, served := range part.ByWorkload {
			sum.Add(name, served)
		}
	}
	return sum
}

// Add adds to a workload's part. It keeps none of more's memory.
func (l *Latency) Add(workload string, more Served) {
	if l.ByWorkload == nil {
		l.ByWorkload = map[string]Served{}
	}
	l.ByWorkload[workload] = l.ByWorkload[workload].plus(more)
}

// A Histogram counts times. Its first bucket ends at leastTime, and each doubling has bucketsPerDoubling.
type Histogram []uint32

const (
	leastTime          = time.Millisecond
	bucketsPerDoubling = 4
	// MostBuckets reach to over an hour.
	MostBuckets = 22 * bucketsPerDoubling
)

// Add counts a time.
func (h *Histogram) Add(d time.Duration) {
	doublings := math.Log2(float64(max(d, leastTime)) / float64(leastTime))
	i := min(int(math.Ceil(bucketsPerDoubling*doublings)), MostBuckets-1)
	for len(*h) <= i {
		*h = append(*h, 0)
	}
	(*h)[i]++
}

func (h Histogram) plus(o Histogram) Histogram {
	if len(o) > len(h) {
		h, o = o, h
	}
	sum := slices.Clone(h)
	for i, n := range o {
		sum[i] += n
	}
	return sum
}

// Count returns how many times it has.
func (h Histogram) Count() (n int) {
	for _, count := range h {
		n += int(count)
	}
	return n
}

// P90 returns the time that nine in ten kept to, within a tenth, or zero.
func (h Histogram) P90() time.Duration {
	left := (9*h.Count() + 9) / 10
	for i, count := range h {
		if left -= int(count); left <= 0 && count > 0 {
			middle := (float64(i) - 0.5) / bucketsPerDoubling
			return time.Duration(float64(leastTime) * math.Exp2(middle))
		}
	}
	return 0
}
