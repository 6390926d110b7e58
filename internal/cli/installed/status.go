package installed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/kube"
)

const (
	// StatusPath is where an admin port serves the status.
	StatusPath = "/api/v1/models"
	// StatusTimeout is for each pod. A scaler that has just started holds its answer for 3 s.
	StatusTimeout = 6 * time.Second
	maxBody       = 64 << 20
)

// Status asks the pods in turn, through the API server, until one has the complete
// status. If none has, it returns a partial one. The pod that answered is asked
// first next time, so calls must not overlap.
func (in *Install) Status(ctx context.Context, c *kube.Client) (*status.Status, error) {
	var partial *status.Status
	var failures []string
	for i, p := range in.Pods {
		if !p.Running {
			failures = append(failures, p.Name+": not running")
			continue
		}
		switch s, err := in.podStatus(ctx, c, p); {
		case kube.IsDenied(err) || ctx.Err() != nil:
			return nil, cmp.Or(err, ctx.Err())
		case err != nil:
			failures = append(failures, fmt.Sprintf("%s: %v", p.Name, err))
		case s.Partial:
			partial = cmp.Or(partial, s)
		default:
			in.Pods = slices.Concat([]Pod{p}, in.Pods[:i], in.Pods[i+1:])
			return s, nil
		}
	}
	if partial == nil {
		return nil, fmt.Errorf("no pod of Rouse in the namespace %s answers:\n  %s\nIf they are healthy, let the API server reach their admin port, or use kubectl port-forward and --url",
			in.Namespace, strings.Join(failures, "\n  "))
	}
	for _, failure := range failures {
		partial.Warnings = append(partial.Warnings, "no answer from "+failure)
	}
	return partial, nil
}

func (in *Install) podStatus(ctx context.Context, c *kube.Client, p Pod) (*status.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, StatusTimeout)
	defer cancel()
	body, err := c.Proxy(ctx, in.Namespace, p.Name, p.AdminPort, StatusPath)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("silent for %v", StatusTimeout)
	} else if err != nil {
		return nil, err
	}
	return decodeStatus(body)
}

// StatusURL reads the address of an admin port, with or without a scheme and the path.
func StatusURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("want the admin port's address, such as http://localhost:9090")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), StatusPath) + StatusPath
	return u, nil
}

// StatusAt asks an admin port directly.
func StatusAt(ctx context.Context, client *http.Client, u *url.URL) (*status.Status, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Redacted(), err)
	}
	s, err := decodeStatus(body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the answer is %s", resp.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; is that Rouse's admin port, 9090 by default?", u.Redacted(), err)
	}
	return s, nil
}

func decodeStatus(body []byte) (*status.Status, error) {
	s := new(status.Status)
	if json.Unmarshal(body, s) != nil || s.Models == nil {
		return nil, errors.New("the answer is not a list of models")
	}
	return s, nil
}
