// Package demo shows Rouse at work on one machine. The activator and the scaler
// are the real ones. The model servers, KEDA and the HPA are simulated.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/config"
)

const frameInterval = 100 * time.Millisecond

// Config configures a demo.
type Config struct {
	Script Script
	View   View
	// Once ends the demo after one cycle.
	Once bool
}

// A demo is one run of a script.
type demo struct {
	Config
	cluster           *cluster
	activator, scaler *server
	traffic           *traffic
}

// Run plays a script until ctx ends. With Once it plays one cycle, and fails
// unless every step met its goal and every request was answered.
func Run(ctx context.Context, cfg Config) error {
	playing, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	cluster, err := newCluster(cfg.Script)
	if err != nil {
		return err
	}
	defer cluster.close()
	scaler, err := startServer(config.Scaler, cluster.modelFile, nil, fail)
	if err != nil {
		return err
	}
	defer scaler.stop()
	activator, err := startServer(config.Activator, cluster.modelFile, []string{scaler.addr}, fail)
	if err != nil {
		return err
	}
	defer activator.stop()

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	defer client.CloseIdleConnections()
	traffic := &traffic{client: client, url: "http://" + activator.addr + "/v1/chat/completions"}
	d := &demo{Config: cfg, cluster: cluster, activator: activator, scaler: scaler, traffic: traffic}
	d.View.Open(intro(d.traffic.url, scaler.adminAddr, cfg.Script.SuggestedModel))
	defer d.View.Close()

	var driver sync.WaitGroup
	driver.Go(func() { fail(runFakeKEDA(playing, scaler.addr, cluster, cfg.Script)) })
	err = d.repeat(playing)
	if err != nil && playing.Err() != nil {
		err = context.Cause(playing)
	}
	fail(nil)
	driver.Wait()
	d.traffic.wait()

	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case cfg.Once:
		return errors.New("interrupted before the cycle was over")
	}
	return nil
}

func (d *demo) repeat(ctx context.Context) error {
	d.View.Show(Frame{Caption: "Starting. A new scaler first waits to hear from every activator."})
	for {
		for i, step := range d.Script.Steps {
			if err := d.play(ctx, fmt.Sprintf("%d/%d  %s", i+1, len(d.Script.Steps), step.Caption), step); err != nil {
				return errors.Join(fmt.Errorf("step %d: %w", i+1, err), d.traffic.counts().err())
			}
		}
		if d.Once {
			d.traffic.wait()
			_, err := d.show(ctx, "The cycle is over.")
			return errors.Join(err, d.traffic.counts().err())
		}
	}
}

func (d *demo) play(ctx context.Context, caption string, step Step) error {
	for model, every := range step.Traffic {
		stop := d.traffic.start(ctx, model, every)
		defer stop()
	}
	var giveUp, over <-chan time.Time
	if d.Once { // Otherwise the viewer may keep a model awake for as long as they like.
		giveUp = time.After(d.Script.StepTimeout)
	}
	for frames := time.Tick(frameInterval); ; {
		frame, err := d.show(ctx, caption)
		if err != nil {
			return err
		}
		if over == nil && frame.meets(step) {
			giveUp, over = nil, time.After(step.Pause)
		}
		select {
		case <-frames:
		case <-over:
			return nil
		case <-giveUp:
			return fmt.Errorf("the replicas did not reach %v within %v", step.Goal, d.Script.StepTimeout)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *demo) show(ctx context.Context, caption string) (Frame, error) {
	rows, err := d.rows(ctx)
	if err != nil {
		return Frame{}, err
	}
	frame := Frame{Caption: caption, Rows: rows, Requests: d.traffic.counts()}
	d.View.Show(frame)
	return frame, nil
}
