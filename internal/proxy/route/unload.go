package route

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// maxUnloadBytes is far more than a call to unload takes. A longer body is not read for it.
const maxUnloadBytes = 4 << 10

// Unloads reports whether the request only asks Ollama to unload a model, as "ollama stop" does.
func (r *Request) Unloads() bool {
	generates := strings.HasSuffix(r.Route, "/api/generate") || strings.HasSuffix(r.Route, "/api/chat")
	if size := r.http.ContentLength; !generates || r.http.Method != http.MethodPost || size > maxUnloadBytes || size < 0 && !r.searched {
		return false
	}
	c, err := r.open()
	defer c.close()
	var call struct {
		Prompt    string
		Messages  []struct{}
		KeepAlive any `json:"keep_alive"`
	}
	if err != nil || len(c.data) > maxUnloadBytes || json.Unmarshal(c.data, &call) != nil || call.Prompt != "" || len(call.Messages) > 0 {
		return false
	}
	if text, ok := call.KeepAlive.(string); ok {
		d, err := time.ParseDuration(text)
		return err == nil && d == 0
	}
	return call.KeepAlive == 0.0
}
