package report

import (
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// amount takes a number that no sender could mean for zero. One NaN would spoil an estimate for good.
func amount[F float32 | float64](f F) float64 {
	if f >= 0 && f < 1e15 {
		return float64(f)
	}
	return 0
}

func encodeSamples(samples []capacity.Sample) (msgs []*reportv1.Sample) {
	for _, s := range samples {
		msgs = append(msgs, &reportv1.Sample{
			Pod:           s.Pod,
			Open:          float32(s.Open),
			Waiting:       float32(s.Waiting),
			Flowing:       float32(s.Flowing),
			Batch:         float32(s.Batch),
			Ended:         float32(s.Ended),
			Steps:         float32(s.Steps),
			TimedStreams:  float32(s.TimedStreams),
			TimedSteps:    float32(s.TimedSteps),
			Starts:        float32(s.Starts),
			StartSeconds:  float32(s.StartSeconds),
			CountedTokens: float32(s.CountedTokens),
			CountedSteps:  float32(s.CountedSteps),
			QueuedAbove:   float32(s.QueuedAbove),
			Answers:       float32(s.Answers),
			Units:         float32(s.Units),
			TimedAnswers:  float32(s.TimedAnswers),
			TimedUnits:    float32(s.TimedUnits),
			TimedSeconds:  float32(s.TimedSeconds),
			TimedLoad:     float32(s.TimedLoad),
			Refusals:      float32(s.Refusals),
			RefusedLoad:   float32(s.RefusedLoad),
		})
	}
	return msgs
}

func decodeSample(msg *reportv1.Sample) capacity.Sample {
	return capacity.Sample{
		Pod:           msg.GetPod(),
		Open:          amount(msg.GetOpen()),
		Waiting:       amount(msg.GetWaiting()),
		Flowing:       amount(msg.GetFlowing()),
		Batch:         amount(msg.GetBatch()),
		Ended:         amount(msg.GetEnded()),
		Steps:         amount(msg.GetSteps()),
		TimedStreams:  amount(msg.GetTimedStreams()),
		TimedSteps:    amount(msg.GetTimedSteps()),
		Starts:        amount(msg.GetStarts()),
		StartSeconds:  amount(msg.GetStartSeconds()),
		CountedTokens: amount(msg.GetCountedTokens()),
		CountedSteps:  amount(msg.GetCountedSteps()),
		QueuedAbove:   amount(msg.GetQueuedAbove()),
		Answers:       amount(msg.GetAnswers()),
		Units:         amount(msg.GetUnits()),
		TimedAnswers:  amount(msg.GetTimedAnswers()),
		TimedUnits:    amount(msg.GetTimedUnits()),
		TimedSeconds:  amount(msg.GetTimedSeconds()),
		TimedLoad:     amount(msg.GetTimedLoad()),
		Refusals:      amount(msg.GetRefusals()),
		RefusedLoad:   amount(msg.GetRefusedLoad()),
	}
}

func encodeEstimate(ref model.Ref, e capacity.Estimate) *reportv1.Estimate {
	return &reportv1.Estimate{
		Namespace:     ref.Namespace,
		Name:          ref.Name,
		Revision:      e.Revision,
		Generation:    uint32(e.Generation),
		Age:           uint32(e.Age),
		LoadMs:        uint64(e.LoadTime.Milliseconds()),
		Streams:       encodeCurve(e.Streams),
		Answers:       encodeCurve(e.Answers),
		Streamed:      encodeMean(e.Streamed),
		FirstToken:    encodeMean(e.FirstToken),
		TokensPerStep: encodeMean(e.TokensPerStep),
		Spare:         e.Spare,
		Room:          encodeMean(e.Room),
		Checking:      e.Checking,
	}
}

func decodeEstimate(msg *reportv1.Estimate) (model.Ref, capacity.Estimate) {
	return model.Ref{Namespace: msg.GetNamespace(), Name: msg.GetName()}, capacity.Estimate{
		Revision:      msg.GetRevision(),
		Generation:    int(msg.GetGeneration()),
		Age:           int(msg.GetAge()),
		LoadTime:      duration(msg.GetLoadMs()),
		Streams:       decodeCurve(msg.GetStreams()),
		Answers:       decodeCurve(msg.GetAnswers()),
		Streamed:      decodeMean(msg.GetStreamed()),
		FirstToken:    decodeMean(msg.GetFirstToken()),
		TokensPerStep: decodeMean(msg.GetTokensPerStep()),
		Spare:         amount(msg.GetSpare()),
		Room:          decodeMean(msg.GetRoom()),
		Checking:      msg.GetChecking(),
	}
}

func encodeCurve(c capacity.Curve) *reportv1.Curve {
	return &reportv1.Curve{
		LightLoad: encodeMean(c.Light.Load),
		LightPace: encodeMean(c.Light.Pace),
		BusyLoad:  encodeMean(c.Busy.Load),
		BusyPace:  encodeMean(c.Busy.Pace),
		Slots:     encodeMean(c.Slots),
		Size:      encodeMean(c.Size),
	}
}

func decodeCurve(msg *reportv1.Curve) capacity.Curve {
	return capacity.Curve{
		Light: capacity.Point{Load: decodeMean(msg.GetLightLoad()), Pace: decodeMean(msg.GetLightPace())},
		Busy:  capacity.Point{Load: decodeMean(msg.GetBusyLoad()), Pace: decodeMean(msg.GetBusyPace())},
		Slots: decodeMean(msg.GetSlots()),
		Size:  decodeMean(msg.GetSize()),
	}
}

func encodeMean(m capacity.Mean) *reportv1.Mean {
	if m == (capacity.Mean{}) {
		return nil
	}
	return &reportv1.Mean{Sum: m.Sum, Weight: m.Weight}
}

func decodeMean(msg *reportv1.Mean) capacity.Mean {
	return capacity.Mean{Sum: amount(msg.GetSum()), Weight: amount(msg.GetWeight())}
}

func encodeLatency(l model.Latency) *reportv1.Latency {
	if len(l.FirstToken)+len(l.PerToken)+len(l.ByWorkload) == 0 {
		return nil
	}
	msg := &reportv1.Latency{FirstToken: l.FirstToken, InServer: l.InServer, PerToken: l.PerToken}
	msg.ByWorkload = make(map[string]*reportv1.Served, len(l.ByWorkload))
	for name, s := range l.ByWorkload {
		msg.ByWorkload[name] = &reportv1.Served{
			Ended:      uint32(s.Ended),
			Failed:     uint32(s.Failed),
			FirstToken: s.FirstToken,
			Duration:   s.Duration,
		}
	}
	return msg
}

func decodeLatency(msg *reportv1.Latency) model.Latency {
	bounded := func(counts []uint32) model.Histogram { return counts[:min(len(counts), model.MostBuckets)] }
	l := model.Latency{
		FirstToken: bounded(msg.GetFirstToken()),
		InServer:   bounded(msg.GetInServer()),
		PerToken:   bounded(msg.GetPerToken()),
	}
	for name, s := range msg.GetByWorkload() {
		l.Add(name, model.Served{
			Ended:      int(s.GetEnded()),
			Failed:     int(s.GetFailed()),
			FirstToken: bounded(s.GetFirstToken()),
			Duration:   bounded(s.GetDuration()),
		})
	}
	return l
}
