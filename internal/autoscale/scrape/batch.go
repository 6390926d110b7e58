package scrape

import "github.com/rouse-scaler/rouse/internal/model"

// runningGauges has, for the gauge of each server's queue, that of its running requests.
var runningGauges = map[string]string{
	"vllm_num_requests_waiting":  "vllm:num_requests_running",
	"sglang_num_queue_reqs":      "sglang:num_running_reqs",
	"llamacpp_requests_deferred": "llamacpp:requests_processing",
	"tgi_queue_size":             "tgi_batch_current_size",
}

// fullEnough is the share of a batch up to which pods are filled before one goes.
// Any fuller, and the queue would soon bring it back.
const fullEnough = 0.8

// A batch knows how many requests a pod can run at once: the most that one has been seen to.
// Until a pod has been full that is too few, which errs towards keeping pods.
type batch struct {
	size    float64
	running float64 // On all pods, in the last round.
}

func (b *batch) add(results map[string]result) {
	b.running = 0
	for _, r := range results {
		b.running += r.running
		b.size = max(b.size, r.running)
	}
}

func (b *batch) busyPods() int {
	if b.size == 0 {
		return 0
	}
	return model.Ceil(b.running / (b.size * fullEnough))
}
