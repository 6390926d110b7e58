// Package steer gives the orders of "rouse wake" and "rouse sleep", and follows
// the status until they are carried out.
package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	pollInterval = 500 * time.Millisecond
	// noticeTimeout is far longer than Rouse takes to see an order.
	noticeTimeout = 10 * time.Second
	// outageTimeout is how long the status may be unavailable, as while Rouse restarts.
	outageTimeout = time.Minute
)

// Orders is where orders are written.
type Orders interface {
	OrderWake(ctx context.Context, ref model.Ref, replicas int, until time.Time) error
	OrderSleep(ctx context.Context, ref model.Ref, now time.Time) error
}

// A Cluster keeps orders on its ScaledObjects, with the user's own rights.
type Cluster interface {
	Orders
	ScaledObject(ctx context.Context, ref model.Ref) (*scaledobject.Object, error)
	// StopTarget takes an object's workload to zero.
	StopTarget(ctx context.Context, o *scaledobject.Object) error
}

// Config is what steering needs.
type Config struct {
	// Orders is a Cluster, unless the model is one of "rouse serve".
	Orders Orders
	Fetch  func(context.Context) (*status.Status, error)
	// Say shows one line of progress.
	Say func(string)
}

// A Model is the one that the user named.
type Model struct {
	Config
	cluster Cluster // Nil under "rouse serve".
	// named is the first of its objects that the name matched.
	named status.Model
	// These keep a line of progress from being repeated.
	said, stage string
}

// Pick returns the only model in a status.
func Pick(s *status.Status, cfg Config) (*Model, error) {
	var names []string
	for _, m := range s.Models {
		names = append(names, m.Namespace+"/"+m.Model)
	}
	slices.Sort(names)
	cluster, _ := cfg.Orders.(Cluster)
	switch names = slices.Compact(names); {
	case len(names) != 1:
		return nil, fmt.Errorf("the name may mean %s; give one of these", strings.Join(names, " or "))
	case s.Models[0].Health == nil && (cluster != nil || !s.Models[0].Local):
		return nil, errors.New("the model comes from a model file, and has no ScaledObject or command to take the order")
	case s.Models[0].Health != nil && cluster == nil:
		return nil, errors.New("the model is on a cluster, where its ScaledObject takes the order; leave out --url")
	case s.Partial:
		return nil, errors.New(`no scaler answers, so nothing would carry the order out; see "rouse check"`)
	}
	return &Model{Config: cfg, cluster: cluster, named: s.Models[0]}, nil
}

func refOf(m status.Model) model.Ref { return model.Ref{Namespace: m.Namespace, Name: m.Name} }

func (m *Model) sayf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); text != m.said {
		m.said = text
		m.Say(text)
	}
}

// variants returns the present status of each of the model's objects.
func (m *Model) variants(ctx context.Context) ([]status.Model, error) {
	for began := time.Now(); ; {
		s, err := m.Fetch(ctx)
		if err == nil && s.Partial {
			err = errors.New("no scaler answers")
		}
		if err == nil {
			variants := slices.DeleteFunc(s.Models, func(v status.Model) bool { return v.Namespace != m.named.Namespace || v.Model != m.named.Model })
			if len(variants) == 0 {
				return nil, fmt.Errorf("the model %s is gone", m.named.Model)
			}
			return variants, nil
		}
		if time.Since(began) > outageTimeout || pause(ctx) != nil {
			return nil, err
		}
	}
}

// follow passes the status to step until that is done or fails.
func (m *Model) follow(ctx context.Context, step func([]status.Model) (done bool, err error)) error {
	for {
		variants, err := m.variants(ctx)
		done := false
		if err == nil {
			done, err = step(variants)
		}
		if !done && err == nil {
			err = pause(ctx)
		}
		if ctx.Err() != nil {
			return errors.New("stopped watching; the order still holds")
		} else if done || err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollInterval):
		return nil
	}
}
