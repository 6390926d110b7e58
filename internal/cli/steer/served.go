package steer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Served gives Orders to the admin port of "rouse serve".
type Served struct{ StatusURL *url.URL }

// OrderWake implements Orders.
func (s Served) OrderWake(ctx context.Context, ref model.Ref, replicas int, until time.Time) error {
	return s.post(ctx, status.Order{Namespace: ref.Namespace, Name: ref.Name, WakeUntil: until, WakeReplicas: replicas})
}

// OrderSleep implements Orders. The order counts from when it arrives.
func (s Served) OrderSleep(ctx context.Context, ref model.Ref, _ time.Time) error {
	return s.post(ctx, status.Order{Namespace: ref.Namespace, Name: ref.Name, Sleep: true})
}

func (s Served) post(ctx context.Context, order status.Order) error {
	body, err := json.Marshal(order)
	if err != nil {
		return err
	}
	u := *s.StatusURL
	u.Path = strings.TrimSuffix(u.Path, installed.StatusPath) + status.OrdersPath
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Timeout: installed.StatusTimeout}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNoContent {
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
		return fmt.Errorf("the order was refused: %s: %s", resp.Status, bytes.TrimSpace(why))
	}
	return nil
}
