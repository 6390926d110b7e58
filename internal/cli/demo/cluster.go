package demo

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// preStop is how long a replica serves on after it has left the model file. It
// is well above the time that the activator takes to reload.
const preStop = 2 * time.Second

// A cluster stands in for Kubernetes. It runs each model's replicas, and lists
// them in the model file as an EndpointSlice would.
type cluster struct {
	models    []Model
	pools     map[string]int
	modelFile string

	open        context.Context
	cancel      context.CancelFunc
	terminating sync.WaitGroup

	mu   sync.Mutex
	pods map[string][]*fakemodel.Server
}

func newCluster(script Script) (*cluster, error) {
	dir, err := os.MkdirTemp("", "rouse-demo-")
	if err != nil {
		return nil, err
	}
	c := &cluster{models: script.Models, pools: script.Pools, modelFile: filepath.Join(dir, "models.yaml"), pods: map[string][]*fakemodel.Server{}}
	c.open, c.cancel = context.WithCancel(context.Background())
	if err := c.publish(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// replicas counts a model's pods, whether they have loaded or not.
func (c *cluster) replicas(model string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pods[model])
}

// parked counts a model's pods whose servers are asleep.
func (c *cluster) parked(model string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.pods[model] {
		if pod.Asleep() {
			n++
		}
	}
	return n
}

func (c *cluster) scale(m Model, replicas int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pods[m.Name]) == replicas {
		return nil
	}
	for len(c.pods[m.Name]) < replicas {
		cfg := fakemodel.Config{Model: m.Name, LoadTime: m.LoadTime, Shape: &m.Shape, SleepMode: m.SleepMode}
		pod, err := fakemodel.Start(anyPort, cfg)
		if err != nil {
			return err
		}
		c.pods[m.Name] = append(c.pods[m.Name], pod)
	}
	for _, pod := range c.pods[m.Name][replicas:] {
		c.terminating.Go(func() { c.terminate(pod) })
	}
	c.pods[m.Name] = c.pods[m.Name][:replicas]
	return c.publish()
}

func (c *cluster) terminate(pod *fakemodel.Server) {
	select {
	case <-time.After(preStop):
	case <-c.open.Done():
	}
	_ = pod.Stop(c.open) // A request that this cuts off is counted by its sender.
}

// publish replaces the model file in one step. JSON is YAML.
func (c *cluster) publish() error {
	var entries []map[string]any
	for _, m := range c.models {
		endpoints := []string{}
		for _, pod := range c.pods[m.Name] {
			endpoints = append(endpoints, pod.Addr())
		}
		entry := map[string]any{"model": m.Name, "endpoints": endpoints}
		maps.Copy(entry, m.Settings)
		entries = append(entries, entry)
	}
	data, err := json.Marshal(map[string]any{"pools": c.pools, "models": entries})
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.modelFile+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(c.modelFile+".new", c.modelFile)
}

// close kills every replica. Nothing may scale during or after it.
func (c *cluster) close() {
	c.cancel()
	c.terminating.Wait()
	for _, pods := range c.pods {
		for _, pod := range pods {
			pod.Kill()
		}
	}
	_ = os.RemoveAll(filepath.Dir(c.modelFile))
}
