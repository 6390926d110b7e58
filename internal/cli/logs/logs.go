// Package logs shows what the replicas of "rouse serve" have printed.
package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// A Reader reads from one admin port.
type Reader struct {
	StatusURL *url.URL
	Out       terminal.Output
	Follow    bool

	printing sync.Mutex
}

// Show prints the lines of some objects, each after the name of its replica.
func (r *Reader) Show(ctx context.Context, objects []status.Model) error {
	objects = slices.DeleteFunc(objects, func(m status.Model) bool { return !m.Local })
	if len(objects) == 0 {
		return errors.New("the model has no command, so Rouse does not see its output")
	}
	readers, reading := errgroup.WithContext(ctx)
	for _, m := range objects {
		readers.Go(func() error { return r.showOne(reading, m) })
	}
	if err := readers.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (r *Reader) showOne(ctx context.Context, m status.Model) error {
	query := url.Values{"namespace": {m.Namespace}, "name": {m.Name}}
	for {
		logs, err := r.fetch(ctx, query)
		if err != nil {
			return err
		}
		if err := r.print(logs.Lines); err != nil || !r.Follow {
			return err
		}
		query.Set("after", strconv.Itoa(logs.Next))
		query.Set("wait", "")
	}
}

func (r *Reader) print(lines []status.LogLine) error {
	printed := make([]terminal.Line, len(lines))
	for i, line := range lines {
		printed[i] = terminal.Line{
			{Style: terminal.Faint, Text: "[" + line.Replica + "] "},
			{Text: strings.ReplaceAll(line.Text, "\t", "  ")},
		}
	}
	r.printing.Lock()
	defer r.printing.Unlock()
	return r.Out.Print(printed...)
}

func (r *Reader) fetch(ctx context.Context, query url.Values) (logs status.Logs, err error) {
	u := *r.StatusURL
	u.Path = strings.TrimSuffix(u.Path, installed.StatusPath) + status.LogsPath
	u.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return logs, err
	}
	resp, err := (&http.Client{Timeout: 2 * installed.StatusTimeout}).Do(req)
	if err != nil {
		return logs, fmt.Errorf("rouse serve no longer answers: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
		return logs, fmt.Errorf("%s: %s", resp.Status, bytes.TrimSpace(why))
	}
	err = json.NewDecoder(resp.Body).Decode(&logs)
	return logs, err
}
