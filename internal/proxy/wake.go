package proxy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

// A wakeAnswer tells an application what its user's first request will meet.
type wakeAnswer struct {
	Model string        `json:"model"`
	State catalog.State `json:"state"`
	// Message says why a request would wait.
	Message string `json:"message,omitempty"`
	// UsualWaitSeconds is what is left of the model's usual time to load or unpark. It is
	// absent while that is unknown.
	UsualWaitSeconds *float64 `json:"usualWaitSeconds,omitempty"`
}

// wake answers POST /rouse/wake, which starts a model's wake and does not wait for it.
func (x *exchange) wake(s scope) error {
	if err := x.resolve(s); err != nil {
		return err
	}
	if err := x.model.Wake(x.batch); err != nil {
		return err
	}
	now := time.Now()
	traffic := x.model.Traffic(now)
	why := x.spec.Explain(traffic, now)
	answer := wakeAnswer{Model: x.spec.Settings.Model, State: traffic.State(why)}
	if why.Cause != "" {
		answer.Message = why.Message()
	}
	switch usual := cmp.Or(why.Usual, x.spec.Variants[0].LoadTime(traffic.LoadTime)); {
	case traffic.Serving:
		answer.UsualWaitSeconds = new(0.0)
	case usual > 0 && (why.Usual > 0 || !traffic.Notice.Parked):
		answer.UsualWaitSeconds = new(max(usual-why.Elapsed, 0).Round(time.Millisecond).Seconds())
	}
	data, err := json.Marshal(answer)
	if err == nil {
		x.body.Discard()
		x.writeJSON(http.StatusAccepted, data)
	}
	return err
}
