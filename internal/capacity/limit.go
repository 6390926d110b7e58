package capacity

import "github.com/rouse-scaler/rouse/internal/model"

// This file keeps trying the limit, from above and from below, since it may be wrong.

// learnRoom learns from a pod that refuses what it cannot run, and so never has a queue.
// A server may refuse for other reasons too, so it must do so often, and at the most that it has had.
func (l *Learner) learnRoom(samples []Sample) {
	const (
		kept  = 0.9
		often = 2.5 // Three seconds in a row come to this.
	)
	var refusedAt Mean
	var open float64
	for _, sample := range samples {
		refusedAt.add(sample.RefusedLoad, sample.Refusals)
		open = max(open, sample.Open)
	}
	l.mostOpen = max(l.mostOpen, open)
	l.refusing *= kept
	l.sinceRefusal++
	if refusedAt.Weight == 0 {
		if tookMore := open > l.room()+0.5; tookMore {
			l.Room = Mean{}
		}
		return
	}
	l.refusing++
	l.sinceRefusal = 0
	if l.refusing >= often || l.room() > 0 {
		l.Room.learn(Mean{max(refusedAt.Value(), l.mostOpen), 1}, slotsMemory)
		l.Spare = 0
	}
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
	case l.room() > 0: // A try that fails costs requests, so they are far apart.
		const secondsBetweenTries = 120
		if l.sinceRefusal >= secondsBetweenTries {
			l.Spare = max(l.room()/4, 1)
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
