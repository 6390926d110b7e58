package clients

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

//go:embed python/calls.py
var pythonCalls string

// pythonURL starts the one process that makes them. It ends with the rig.
var pythonURL = sync.OnceValues(func() (string, error) {
	program, err := cluster.Installed("python/bin/python")
	if err != nil {
		return "", err
	}
	addr := cluster.FreeAddr().String()
	env := []string{"LITELLM_LOCAL_MODEL_COST_MAP=True"} // Or it would download its prices.
	if _, err := shared.RunWithEnv("python", program, env, []string{"-I", "-c", pythonCalls, addr}); err != nil {
		return "", err
	}
	url := "http://" + addr
	return url, rig.Await(context.Background(), func() error {
		_, err := get(context.Background(), url)
		return err
	})
})

// python returns one of the calls in python/calls.py.
func python(name string) call {
	return func(to target) (string, error) {
		url, err := pythonURL()
		if err != nil {
			return "", err
		}
		fields := rig.Fields{"url": to.url, "model": to.model, "prompt": to.prompt, "tokens": to.tokens}
		body, err := json.Marshal(fields)
		if err != nil {
			return "", err
		}
		req, err := http.NewRequestWithContext(to.Context(), http.MethodPost, url+"/"+name, bytes.NewReader(body))
		if err != nil {
			return "", err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		text, err := io.ReadAll(resp.Body)
		if resp.StatusCode != http.StatusOK {
			return "", errors.New(string(text))
		}
		return string(text), err
	}
}
