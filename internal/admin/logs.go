package admin

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
)

// logsWait is less than the time that callers allow for an answer.
const logsWait = 5 * time.Second

// logs is for this machine alone, since a server may print prompts and keys.
func (a *Handler) logs(w http.ResponseWriter, r *http.Request) {
	if !isFromThisMachine(r) {
		http.Error(w, "the output is shown only on this machine, at localhost", http.StatusForbidden)
		return
	}
	query := r.URL.Query()
	log := a.Log(model.Ref{Namespace: query.Get("namespace"), Name: query.Get("name")})
	if log == nil {
		http.Error(w, "the model file has no such entry with a command", http.StatusNotFound)
		return
	}
	after, _ := strconv.Atoi(query.Get("after")) // With none, it is all of them.
	lines, next, grown := log.After(after)
	if len(lines) == 0 && query.Has("wait") {
		select {
		case <-grown:
			lines, next, _ = log.After(next)
		case <-time.After(logsWait):
		case <-r.Context().Done():
		}
	}

	answer := status.Logs{Lines: make([]status.LogLine, len(lines)), Next: next}
	for i, line := range lines {
		answer.Lines[i] = status.LogLine{Time: line.At, Replica: line.Replica, Text: line.Text}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
