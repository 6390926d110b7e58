package park

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

var client = &Client{podclient.New((&net.Dialer{}).DialContext)}

func serve(t *testing.T, method model.ParkMethod, handler http.HandlerFunc) Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Server{server.Listener.Addr().String(), method, "m"}
}

func TestOddAnswersAreNeverTakenForAState(t *testing.T) {
	for _, tc := range []struct {
		status      int
		body, want  string
		unsupported bool
	}{
		{http.StatusNotFound, "secret", "its server has no /", true},
		{http.StatusFound, "", "its server has no /", true},
		{http.StatusOK, "<html>secret", "its server has no /", true},
		{http.StatusOK, "{}", "its server has no ", true},
		{http.StatusUnauthorized, "secret", "status 401, and Rouse sends no key", true},
		{http.StatusForbidden, "secret", "status 403, and Rouse sends no key", true},
		{http.StatusTooManyRequests, "secret", "status 429", false},
		{http.StatusServiceUnavailable, `{"is_sleeping":true}`, "status 503", false},
	} {
		for _, method := range []model.ParkMethod{model.ParkVLLM, model.ParkOllama} {
			t.Run(fmt.Sprint(method, " ", tc.status, tc.body), func(t *testing.T) {
				asleep, err := client.Asleep(t.Context(), serve(t, method, func(w http.ResponseWriter, r *http.Request) {
					assert.NotEqual(t, "/login", r.URL.Path)
					w.Header().Set("Location", "/login")
					w.WriteHeader(tc.status)
					fmt.Fprint(w, tc.body)
				}))
				assert.False(t, asleep)
				require.ErrorContains(t, err, tc.want)
				assert.NotContains(t, err.Error(), "secret")
				_, unsupported := errors.AsType[UnsupportedError](err)
				assert.Equal(t, tc.unsupported, unsupported)
			})
		}
	}
}

func TestOllamaLoadsAnEmbeddingModelAndUnloadsEveryModel(t *testing.T) {
	calls, loaded := make(chan string, 4), make(chan string, 3)
	both := `{"name":"m:latest"},{"name":"alias"}`
	for _, answer := range []string{both, both, ""} {
		loaded <- answer
	}
	server := serve(t, model.ParkOllama, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/ps":
			fmt.Fprintf(w, `{"models":[%s]}`, <-loaded)
		case "/api/tags":
			fmt.Fprintf(w, `{"models":[%s]}`, both)
		default:
			body, _ := io.ReadAll(r.Body)
			call := r.URL.Path + " " + strings.TrimSpace(string(body))
			if calls <- call; call == `/api/generate {"model":"m","keep_alive":-1}` {
				w.WriteHeader(http.StatusBadRequest)
			}
		}
	})
	require.NoError(t, client.Unpark(t.Context(), server))
	require.NoError(t, client.Park(t.Context(), server))
	require.Len(t, calls, 4)
	assert.Equal(t, []string{
		`/api/generate {"model":"m","keep_alive":-1}`, `/api/embed {"model":"m","keep_alive":-1}`,
		`/api/generate {"model":"m:latest","keep_alive":0}`, `/api/generate {"model":"alias","keep_alive":0}`,
	}, []string{<-calls, <-calls, <-calls, <-calls})
}
