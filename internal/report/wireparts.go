package report

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// This file has the parts of a model's demand that are counted apart.

func encodeBatch(b model.BatchDemand, now time.Time) *reportv1.Batch {
	if b.LastActive.IsZero() {
		return nil
	}
	return &reportv1.Batch{
		InFlight: uint32(b.InFlight),
		Held:     uint32(b.Held),
		IdleMs:   encodeAge(b.LastActive, now),
		Waking:   b.Waking,
	}
}

func decodeBatch(msg *reportv1.Batch, now time.Time) model.BatchDemand {
	if msg == nil {
		return model.BatchDemand{}
	}
	b := model.BatchDemand{
		InFlight:   int(msg.GetInFlight()),
		Held:       int(msg.GetHeld()),
		LastActive: decodeAge(msg.IdleMs, now),
		Waking:     msg.GetWaking(),
	}
	if b.Open() > 0 {
		b.LastActive = now
	}
	return b
}

func encodeSides(sides map[string]model.SideDemand) map[string]*reportv1.Side {
	if sides == nil {
		return nil
	}
	msgs := map[string]*reportv1.Side{}
	for name, s := range sides {
		msgs[name] = &reportv1.Side{
			Drawn:       s.Drawn,
			InFlight:    uint32(s.InFlight),
			Held:        uint32(s.Held),
			WorkSeconds: s.Work.Seconds,
			WorkDone:    s.Work.Done,
		}
	}
	return msgs
}

func decodeSides(msgs map[string]*reportv1.Side) map[string]model.SideDemand {
	if msgs == nil {
		return nil
	}
	sides := map[string]model.SideDemand{}
	for name, msg := range msgs {
		sides[name] = model.SideDemand{
			Drawn:    amount(msg.GetDrawn()),
			InFlight: int(msg.GetInFlight()),
			Held:     int(msg.GetHeld()),
			Work:     model.Work{Seconds: amount(msg.GetWorkSeconds()), Done: amount(msg.GetWorkDone())},
		}
	}
	return sides
}
