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
	// regularTime is how long it must have been there to know what is usual.
	regularTime = 10 * time.Second
	// These are the shares of its past that are kept at each sample. Steps are many, and answers few.
	streamsKept, answersKept = 0.5, 0.9
	// muchSlower is how far a tenant's pace may be from the quickest one's.
	muchSlower = 1.5
)

// A witness is how one tenant's requests have fared.
type witness struct {
	first, seen      time.Time
	streams, answers record
	// late is set if its last stream waited long for a token.
	late bool
}

// A record is the seconds that a witness's streams take for a step, or its answers for a unit.
type record struct {
	pace     Mean
	quickest float64
	doubted  bool
}

func (r *record) slowdown() float64 { return ratio(r.pace.Value(), r.quickest) }

// content reports whether it has been there for a while, and fares as well as it ever has.
func (w *witness) content() bool {
	slowdown := max(w.streams.slowdown(), w.answers.slowdown())
	return w.seen.Sub(w.first) >= regularTime && !w.late && slowdown > 0 && slowdown < leastSlowdown
}

// A testimony is the times of one tenant's requests, on one pod and for one sample.
type testimony struct {
	witness          *witness
	streams, answers Mean
	count, load      float64 // Of the answers, as in Sample.
}

func (w *witness) hear(t testimony) {
	w.streams.pace.add(t.streams.Sum, t.streams.Weight)
	w.answers.pace.add(t.answers.Sum, t.answers.Weight)
}

// addTo adds as much of it as is believed.
func (t testimony) addTo(s *Sample) {
	if !t.witness.streams.doubted {
		s.TimedStreams += t.streams.Sum
		s.TimedSteps += t.streams.Weight
	}
	if !t.witness.answers.doubted {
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
		w = &witness{first: now}
		(*ws)[tenant] = w
	}
	w.seen = now
	return w
}

// compare finds the tenants whose times are not the pods' doing.
func (ws witnesses) compare(now time.Time) {
	maps.DeleteFunc(ws, func(_ string, w *witness) bool { return now.Sub(w.seen) > witnessTime })
	var streams, answers float64 // The quickest.
	var oldestContent *witness
	for _, w := range ws {
		w.streams.fade(streamsKept)
		w.answers.fade(answersKept)
		streams = leastSet(streams, w.streams.pace.Value())
		answers = leastSet(answers, w.answers.pace.Value())
		if w.content() && (oldestContent == nil || w.first.Before(oldestContent.first)) {
			oldestContent = w
		}
	}
	for _, w := range ws {
		if oldestContent != nil {
			w.streams.compareWith(oldestContent.streams)
			w.answers.compareWith(oldestContent.answers)
			continue
		}
		w.streams.doubted = streams > 0 && w.streams.pace.above(muchSlower*streams)
		w.answers.doubted = w.answers.pace.above(muchSlower * answers)
	}
}

func (r *record) fade(keep float64) {
	r.quickest = leastSet(r.quickest, r.pace.Value())
	r.pace.fade(keep)
}

// compareWith is for when a tenant is content, so that the pods are as usual. A pace
// that is much quicker is doubted too, since the usual one would seem slow after it.
func (r *record) compareWith(content record) {
	usual := content.pace.Value()
	if usual == 0 {
		r.doubted = r.slowdown() > muchSlower
		return
	}
	r.doubted = r.pace.above(muchSlower*usual) || muchSlower*r.pace.Value() < usual
}

// shareWaits reports whether a tenant's waits for a token may be the pods' doing. They
// are not if it is the only one that is late, while another streams or is content.
func (ws witnesses) shareWaits(own *witness) bool {
	if !own.late {
		return true
	}
	contradicted := false
	for _, w := range ws {
		if w == own {
			continue
		}
		if w.late {
			return true
		}
		contradicted = contradicted || w.streams.pace.Weight > 0 || w.content()
	}
	return !contradicted
}
