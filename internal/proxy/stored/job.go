package stored

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/podclient"
)

const (
	// longestJob bounds how long a server that has lost track of a job can keep its pod busy.
	longestJob = time.Hour
	// jobInterval is the time between two questions about a job.
	jobInterval = 2 * time.Second
	// mostUnanswered is how many questions in a row may fail, as a busy server is slow to answer.
	mostUnanswered = 15
	maxJobAnswer   = 1 << 20
)

// AwaitJob repeats a question about a job until the job has ended, or ctx does.
func (f *Finder) AwaitJob(ctx context.Context, question podclient.Call) {
	ctx, cancel := context.WithTimeout(ctx, longestJob)
	defer cancel()
	for unanswered := 0; unanswered < mostUnanswered; {
		running, answered := f.askJob(ctx, question)
		switch {
		case !answered:
			unanswered++
		case !running:
			return
		default:
			unanswered = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(jobInterval):
		}
	}
}

func (f *Finder) askJob(ctx context.Context, question podclient.Call) (running, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	code, answer, err := f.pods.Fetch(ctx, question, maxJobAnswer)
	if err != nil || code >= http.StatusInternalServerError || code == http.StatusTooManyRequests {
		return false, false
	}
	var job struct{ Status string }
	known := code == http.StatusOK && json.Unmarshal(answer, &job) == nil
	return known && (job.Status == "queued" || job.Status == "in_progress"), true
}
