// Command serve measures what "rouse serve" adds to a model's start, and then
// looks for leaks after many swaps, with crashes and reloads. It needs Linux.
//
//	go run ./bench/serve
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/steer"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/test/proc"
)

func main() {
	starts := flag.Int("starts", 100, "cold starts to time")
	swaps := flag.Int("swaps", 500, "swaps before looking for leaks")
	flag.Parse()
	proc.MainUnbuilt(func(ctx context.Context, b *proc.Bench) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
		defer cancel()
		r := &run{Bench: b}
		binary, err := b.Build(ctx, "cmd/rouse")
		if err != nil {
			return err
		}
		if r.server, err = b.Build(ctx, "bench/serve/server"); err != nil {
			return err
		}
		if err := r.setModels(0); err != nil {
			return err
		}
		if r.rouse, err = b.StartServe(ctx, binary, "--pool", "main=1"); err != nil {
			return err
		}
		defer r.rouse.Kill()
		if err := r.timeStarts(ctx, *starts); err != nil {
			return err
		}
		if err := r.timeLongLoad(ctx); err != nil {
			return err
		}
		return r.swap(ctx, *swaps)
	})
}

type run struct {
	*proc.Bench
	server string
	rouse  *proc.Process
}

var rivals = []string{"a", "b", "c"}

// setModels writes a version of the file. Each changes one rival's command, and
// adds or removes a model.
func (r *run) setModels(version int) error {
	entry := func(name string, args ...string) proc.Entry {
		return proc.Entry{"model": name, "command": append([]string{r.server, "-port", model.PortVariable}, args...), "pool": "main", "minStay": 0, "maxWait": 0}
	}
	entries := []proc.Entry{entry("timed", "-load=50ms"), entry("slow", "-load=1h"), entry("broken", "-no-such-flag")}
	for i, name := range rivals {
		entries = append(entries, entry(name, "-gpu", r.Path("gpu"), fmt.Sprint((version+i)/len(rivals))))
	}
	if version%2 == 1 {
		entries = append(entries, entry("fleeting", "-gpu", r.Path("gpu")))
	}
	return r.SetModels(entries...)
}

// An answer is the server's.
type answer struct {
	PID                     int
	Port                    string
	Started, Ready, Arrived time.Time
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

const chat = "/v1/chat/completions"

func (r *run) post(ctx context.Context, path, name string) (a answer, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.rouse.Addr+path, strings.NewReader(`{"model":"`+name+`"}`))
	if err != nil {
		return a, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		return a, fmt.Errorf("%s: %s: %s", name, resp.Status, body)
	}
	return a, json.Unmarshal(body, &a)
}

// rest puts models to sleep, and returns once Rouse has no child process.
func (r *run) rest(ctx context.Context, names ...string) error {
	orders := steer.Served{StatusURL: &url.URL{Scheme: "http", Host: r.rouse.AdminAddr, Path: installed.StatusPath}}
	for _, name := range names {
		if err := orders.OrderSleep(ctx, model.Ref{Namespace: "default", Name: name}, time.Now()); err != nil {
			return err
		}
	}
	http.DefaultClient.CloseIdleConnections()
	return proc.Await(ctx, 15*time.Second, r.rouse.ExpectNoChildren)
}
