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

// AwaitJob repeats a question about a job until the job has ended, or ctx does. It
// reports whether there is a result to fetch.
func (f *Finder) AwaitJob(ctx context.Context, question podclient.Call) (hasResult bool) {
	ctx, cancel := context.WithTimeout(ctx, longestJob)
	defer cancel()
	for unanswered := 0; unanswered < mostUnanswered; {
		status, answered := f.askJob(ctx, question)
		switch {
		case !answered:
			unanswered++
		case status == "queued", status == "in_progress":
			unanswered = 0
		default:
			return status != "" && status != "cancelled"
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(jobInterval):
		}
	}
	return false
}

// askJob returns no status for a job that the server does not know.
func (f *Finder) askJob(ctx context.Context, question podclient.Call) (status string, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	code, answer, err := f.pods.Fetch(ctx, question, maxJobAnswer)
	if err != nil || code >= http.StatusInternalServerError || code == http.StatusTooManyRequests {
		return "", false
	}
	var job struct{ Status string }
	if code != http.StatusOK || json.Unmarshal(answer, &job) != nil {
		return "", true
	}
	return job.Status, true
}
