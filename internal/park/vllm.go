package park

import (
	"context"
	"net/http"
)

const errNoSleepMode = UnsupportedError("its server has no /is_sleeping; start vLLM with --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1")

const errNoSleepFlag = UnsupportedError("its vLLM was started without --enable-sleep-mode")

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
	if v.lacksSleepMode(ctx) {
		return errNoSleepFlag
	}
	return v.call(ctx, http.MethodPost, "/sleep?level=1", nil, nil)
}

// lacksSleepMode reports whether the server says so. It would take the call all the same,
// say that it is asleep, and keep its memory. Older releases do not show the setting.
func (v vllm) lacksSleepMode(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var info struct {
		Config struct {
			Model struct {
				SleepMode *bool `json:"enable_sleep_mode"`
			} `json:"model_config"`
		} `json:"vllm_config"`
	}
	err := v.call(ctx, http.MethodGet, "/server_info?config_format=json", nil, &info)
	enabled := info.Config.Model.SleepMode
	return err == nil && enabled != nil && !*enabled
}

func (v vllm) wake(ctx context.Context) error {
	return v.call(ctx, http.MethodPost, "/wake_up", nil, nil)
}
