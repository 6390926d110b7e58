package park

import (
	"context"
	"net/http"
)

const errNoSleepMode = UnsupportedError("its server has no /is_sleeping; start vLLM with --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1")

type vllm struct{ caller }

func (v vllm) asleep(ctx context.Context) (bool, error) {
	var answer struct {
		Sleeping *bool `json:"is_sleeping"`
	}
	if err := v.get(ctx, "/is_sleeping", &answer, errNoSleepMode); err != nil {
		return false, err
	} else if answer.Sleeping == nil {
		return false, errNoSleepMode
	}
	return *answer.Sleeping, nil
}

// sleep uses level 1. Level 2 drops the weights, and the server then wakes up to answer nonsense.
func (v vllm) sleep(ctx context.Context) error {
	return v.call(ctx, http.MethodPost, "/sleep?level=1", nil, nil)
}

func (v vllm) wake(ctx context.Context) error {
	return v.call(ctx, http.MethodPost, "/wake_up", nil, nil)
}
