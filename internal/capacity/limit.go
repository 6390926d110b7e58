package capacity

import "github.com/rouse-scaler/rouse/internal/model"

// This file keeps trying the limit, from above and from below, since it may be wrong.

// learnRoom learns from a pod that refuses what it cannot run, and so never has a queue.
func (l *Learner) learnRoom(samples []Sample) {
	var seen Mean
	for _, sample := range samples {
		if sample.Refusals > 0 {
			seen.add(sample.RefusedLoad/sample.Refusals, 1)
			l.Spare = 0
		} else if l.Room.Weight > 0 && sample.Open > l.Room.Value() {
			seen.add(sample.Open, 1)
		}
	}
	l.Room.learn(seen, slotsMemory)
}

// check has pods that stay full sent less for a while. If their requests
// are no quicker then, it was not the load that made them slow.
func (l *Learner) check(s *model.Settings) {
	const patience = 10 // In seconds, and in answers.
	l.fullFor++
	if !l.full {
		l.fullFor = 0
	}
	if l.byStreams() { // These show the truth by themselves, but for when one at a time is all that is left to try.
		l.Checking = l.fullFor > patience && l.Capacity(s).AtOnce < 1.5
		return
	}
	l.Checking = float64(l.fullFor) > patience*max(l.answers.seconds, 1)
}

// probe lets the pods have more requests, for as long as they show no sign of being full.
func (l *Learner) probe(s *model.Settings, all Sample, pressed bool) {
	const most = 1 << 16
	limit := float64(l.Capacity(s).Limit)
	atMaximum := s.MaxConcurrency > 0 && limit >= float64(s.MaxConcurrency)
	switch {
	case l.full:
		l.Spare = 0
	case l.room() > 0:
		// Such a pod would refuse the whole queue, one request after another. So it is tried only while there is none.
		const secondsBetweenTries = 120
		if !pressed {
			l.Spare = min(l.Spare+1.0/secondsBetweenTries, 1)
		}
	case !pressed, limit == 0, limit > most, atMaximum:
	case !l.byStreams(): // The outcome takes as long as an answer.
		l.Spare += limit / 4 / max(l.answers.seconds, 1)
	case all.startsAtOnce():
		l.Spare += limit / 2
	default:
		l.Spare += 0.25
	}
}
