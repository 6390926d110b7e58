// Package capacity learns what one replica of a model can take, from how its requests fare.
//
// In each activator, an Observer sums up each second of each pod as a Sample. In each scaler, a
// Learner adds up the activators' samples and keeps an Estimate, which gives a Capacity. None
// of them reads a clock or starts a goroutine, so the replay runs them too.
package capacity

// A Sample is what one pod has done in about a second. Each field is a mean over
// that time, or a sum for each second of it, so that those of several activators add up.
//
// A step is an event of a stream. Most have one token, and a server sends one to each of its streams in turn.
type Sample struct {
	Pod string // Its address.
	// Open are all its requests. Waiting are the streams that have had no token, and Flowing the others.
	Open, Waiting, Flowing float64
	// Batch is the part of Open that is batch work. It shows what the pod can take, but
	// is left out of Ended, Answers and Units, since replicas are for the other requests.
	Batch float64
	// Ended counts the requests that have ended after any answer.
	Ended float64

	// Steps are those of all streams. TimedStreams are the streams whose pace can be trusted, and
	// TimedSteps are theirs.
	Steps                    float64
	TimedStreams, TimedSteps float64
	// Starts counts first tokens, and StartSeconds is how long the pod took for them.
	Starts, StartSeconds float64
	// CountedTokens and CountedSteps are of the streams that have ended with their usage.
	CountedTokens, CountedSteps float64
	// QueuedAbove is set if a stream has waited long. If the pod makes more steps
	// a second than this, it has had time for that prompt, and so has no room for it.
	QueuedAbove float64

	// Answers are those that came whole, and Units is their size.
	Answers, Units float64
	// These are of the answers whose time can be trusted. TimedLoad is the sum of
	// each one's seconds, times the requests that it shared the pod with.
	TimedAnswers, TimedUnits, TimedSeconds, TimedLoad float64

	// Refusals are of requests that were one too many, and RefusedLoad is the sum of those that each found.
	Refusals, RefusedLoad float64
}

// Plus returns the samples that two activators have of one pod as one.
func (s Sample) Plus(o Sample) Sample {
	sum := s
	theirs := o.sums()
	for i, field := range sum.sums() {
		*field += *theirs[i]
	}
	sum.Pod = o.Pod
	sum.QueuedAbove = leastSet(s.QueuedAbove, o.QueuedAbove)
	// The answers of each also shared the pod with the requests of the other.
	sum.TimedLoad += s.TimedSeconds*o.Open + o.TimedSeconds*s.Open
	sum.RefusedLoad += s.Refusals*o.Open + o.Refusals*s.Open
	return sum
}

// Times returns the sample of a pod that did so many times as much, at the same pace.
func (s Sample) Times(factor float64) Sample {
	for _, sum := range s.sums() {
		*sum *= factor
	}
	return s
}

// Each returns the sample of one of the replicas that share an address.
func (s Sample) Each(replicas int) Sample {
	each := s.Times(1 / float64(replicas))
	each.TimedLoad /= float64(replicas)
	each.RefusedLoad /= float64(replicas)
	return each
}

func (s *Sample) sums() [20]*float64 {
	return [...]*float64{
		&s.Open, &s.Waiting, &s.Flowing, &s.Batch, &s.Ended,
		&s.Steps, &s.TimedStreams, &s.TimedSteps, &s.Starts, &s.StartSeconds, &s.CountedTokens, &s.CountedSteps,
		&s.Answers, &s.Units, &s.TimedAnswers, &s.TimedUnits, &s.TimedSeconds, &s.TimedLoad,
		&s.Refusals, &s.RefusedLoad,
	}
}

// unstreamed returns the part of Open whose answers will come whole.
func (s Sample) unstreamed() float64 { return max(s.Open-s.Flowing-s.Waiting, 0) }

// stepRate returns the steps a second that one stream got, or zero.
func (s Sample) stepRate() float64 { return ratio(s.TimedSteps, s.TimedStreams) }

// queued reports whether a stream waits inside the server while the others go on. With few
// steps, the pod may have spent the second on one prompt, unless its lightest pace is as slow.
func (s Sample) queued(lightPace float64) bool {
	const fewSteps = 4
	enough := leastSet(fewSteps, ratio(0.5, lightPace))
	steps := s.Steps / max(s.Flowing, 1)
	return s.QueuedAbove > 0 && steps >= max(s.QueuedAbove, enough)
}

// startsAtOnce reports whether its streams spend little of their time waiting.
func (s Sample) startsAtOnce() bool { return s.Waiting <= s.Open/10 }

// running returns the requests that the pod works on. Of those that
// are not streamed, the same share is taken to run as of the streams.
func (s Sample) running() float64 { return s.Open * ratio(s.Flowing, s.Flowing+s.Waiting) }

// load returns the requests that a stream shared its steps with. One that waits may be in its prompt.
func (s Sample) load() float64 { return max(min(s.running()+1, s.Open), 1) }

// leastSet returns the lower of two values, of which zero stands for none.
func leastSet(a, b float64) float64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// ratio returns zero where there is nothing to divide by.
func ratio(sum, weight float64) float64 {
	if weight <= 0 {
		return 0
	}
	return sum / weight
}
