package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

const wakeLimit = 10 * time.Second

// wake waits for the woken model to sleep, and returns the time from sending it
// a request to the push's arrival at KEDA.
func wake(ctx context.Context, activatorAddr string, k *keda) (time.Duration, error) {
	err := proc.Await(ctx, wakeLimit, func() error {
		active, err := k.isActive(ctx, woken)
		if active {
			return errors.New("the model does not go back to sleep")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", activatorAddr)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }() // The client leaves, which ends the wake.
	req, err := http.NewRequest(http.MethodPost, "http://"+activatorAddr+"/v1/chat/completions",
		strings.NewReader(fmt.Sprintf(`{"model":%q}`, modelName(woken))))
	if err != nil {
		return 0, err
	}
	// It fell asleep on a report. Without this, every wake would follow one.
	if err := proc.Sleep(ctx, rand.N(reportInterval)); err != nil {
		return 0, err
	}
	select {
	case <-k.pushes: // A repeat from the last wake.
	default:
	}

	sent := time.Now()
	if err := req.Write(conn); err != nil {
		return 0, err
	}
	select {
	case pushed := <-k.pushes:
		return pushed.Sub(sent), nil
	case <-time.After(wakeLimit):
		return 0, fmt.Errorf("no push within %v", wakeLimit)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
