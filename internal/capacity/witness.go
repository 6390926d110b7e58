package capacity

import (
	"maps"
	"time"
)

// A pod that is full is slow for everyone. A request can also be slow by itself, as when the
// server fetches its image or keeps back its tool call. So a tenant is believed only while no
// other fares much better.

const (
	// witnessTime is how long a tenant counts after its last request.
	witnessTime = 20 * time.Second
	// These are the shares of its past that are kept at each sample. Steps are many, and answers few.
	streamsKept, answersKept = 0.5, 0.9
	// muchSlower is how far a tenant's pace may be from the quickest one's.
	muchSlower = 1.5
)

// A witness is how one tenant's requests have fared.
type witness struct {
	seen             time.Time
	streams, answers Mean // Seconds for each step, and for each unit.
	// late is set if its last stream waited long for a token.
	late                     bool
	slowStreams, slowAnswers bool
}

// A testimony is the times of one tenant's requests, on one pod and for one sample.
type testimony struct {
	witness          *witness
	streams, answers Mean
	count, load      float64 // Of the answers, as in Sample.
}

func (w *witness) hear(t testimony) {
	w.streams.add(t.streams.Sum, t.streams.Weight)
	w.answers.add(t.answers.Sum, t.answers.Weight)
}

// addTo adds as much of it as is believed.
func (t testimony) addTo(s *Sample) {
	if !t.witness.slowStreams {
		s.TimedStreams += t.streams.Sum
		s.TimedSteps += t.streams.Weight
	}
	if !t.witness.slowAnswers {
		s.TimedSeconds += t.answers.Sum
		s.TimedUnits += t.answers.Weight
		s.TimedAnswers += t.count
		s.TimedLoad += t.load
	}
}

// witnesses are by tenant.
type witnesses map[string]*witness

func (ws *witnesses) of(tenant string, now time.Time) *witness {
	w := (*ws)[tenant]
	if w == nil {
		if *ws == nil {
			*ws = witnesses{}
		}
		w = new(witness)
		(*ws)[tenant] = w
	}
	w.seen = now
	return w
}

// compare finds the tenants that are much slower than another.
func (ws witnesses) compare(now time.Time) {
	maps.DeleteFunc(ws, func(_ string, w *witness) bool { return now.Sub(w.seen) > witnessTime })
	var streams, answers float64
	for _, w := range ws {
		streams = leastSet(streams, w.streams.Value())
		answers = leastSet(answers, w.answers.Value())
	}
	for _, w := range ws {
		w.slowStreams = w.streams.above(muchSlower*streams) && streams > 0
		w.slowAnswers = w.answers.above(muchSlower * answers)
		w.streams.fade(streamsKept)
		w.answers.fade(answersKept)
	}
}

// shareWaits reports whether a tenant's waits for a token may be the pods' doing. They
// are not if it is the only one that is late, of several that stream.
func (ws witnesses) shareWaits(own *witness) bool {
	if !own.late {
		return true
	}
	alone := true
	for _, w := range ws {
		if w != own && w.late {
			return true
		}
		alone = alone && (w == own || w.streams.Weight == 0)
	}
	return alone
}
