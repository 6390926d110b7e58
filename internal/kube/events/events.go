// Package events records what happens to each workload as Kubernetes Events.
package events

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// eventDelay is how long a state must hold to be recorded. Objects that are
	// applied together, and a wake that goes well, pass through states that look wrong.
	eventDelay = 3 * time.Second
	// eventPause is the least time between two writes to one Event, and between
	// two attempts in a namespace where one has failed.
	eventPause = 30 * time.Second
	// eventRefresh is how often a state is recorded again. By default, the API server
	// deletes an Event an hour after its last write.
	eventRefresh = 20 * time.Minute
	// eventMemory is how long what is over may still be written: after an outage, or by a new leader.
	eventMemory = 10 * time.Minute
	// eventsPerSecond bounds the writes for all models together.
	eventsPerSecond = 10
)

// A Recorder puts what happens to each workload on its ScaledObject, for
// --events. Every scaler takes notes, and the leader writes them.
//
// An object has one Event for each reason, whose name any scaler can work out.
// client-go's recorder knows its Events only in memory, so each new leader would
// repeat them, and its limits drop the latest, which is the one that says why a
// model is down. Here a limit only delays it.
type Recorder struct {
	Config
	Pools *autoscale.Pools

	mu       sync.Mutex
	table    *catalog.Table          // That of the last sweep.
	subjects map[string]*subject     // By UID.
	failures map[string]eventFailure // By namespace, until a write there succeeds.
}

// Config configures a Recorder.
type Config struct {
	Client     *kube.Client
	Autoscaler *autoscale.Autoscaler
	// Settled reports whether the demand of all activators is known.
	Settled func() bool
	Log     *zap.Logger
}

// A subject is a ScaledObject and its Events.
type subject struct {
	narrator
	ref     model.Ref
	uid     string
	found   time.Time // The first sweep that had it.
	records map[topic]*record
}

// A topic is what one Event is about. Each warning has its own, by its text.
type topic struct {
	reason  reason
	warning string
}

// A record is what one Event should say.
type record struct {
	note
	began     time.Time // When the present state began.
	changed   time.Time // When it became news; zero if that was before its subject was found.
	seen      time.Time // When it was last noted.
	at        time.Time // When it last counted as an occurrence.
	unwritten int32     // The occurrences that the Event may lack.
	tried     time.Time // The last attempt to write it.
}

type eventFailure struct {
	err error
	at  time.Time
}

// NewRecorder returns a recorder that writes nothing until Run.
func NewRecorder(cfg Config) *Recorder {
	return &Recorder{
		Config:   cfg,
		Pools:    cfg.Autoscaler.Pools,
		subjects: map[string]*subject{},
		failures: map[string]eventFailure{},
	}
}

// Decided notes an eviction, which can be over by the next sweep.
func (e *Recorder) Decided(d autoscale.Decision) {
	if d.Workload.Group == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.subjects[d.Workload.UID]; s != nil {
		s.take(s.evictionNotes(nil, d.Workload, e.Pools, e.table), time.Now())
	}
}

// Observe takes the notes of one sweep.
func (e *Recorder) Observe(sweep autoscale.Sweep) {
	if !e.Settled() {
		return
	}
	pools, now := e.Pools.Status(sweep.Table), sweep.At
	e.mu.Lock()
	defer e.mu.Unlock()
	if sweep.Table != e.table {
		e.follow(sweep.Table, now)
	}
	var notes []note
	for w := range sweep.Table.Workloads() {
		s := e.subjects[w.UID]
		if s == nil {
			continue
		}
		if notes = settingsNotes(notes[:0], w); w.Live() {
			seen := snapshot{Decision: sweep.Decisions[w], at: now}
			if seen.Workload = w; w.Group != nil {
				seen.notice = e.Autoscaler.Notice(w.Model)
				seen.notice.Note = e.Pools.Explain(w.Group, pools, now)
				seen.state = e.Pools.Entry(w.Group).State
				notes = s.evictionNotes(notes, w, e.Pools, sweep.Table)
				if warning := e.Autoscaler.ParkWarning(w); warning != "" {
					notes = append(notes, note{reasonSettingsWarning, warning, true})
				}
			}
			notes = s.wakeNotes(notes, seen)
		}
		s.take(notes, now)
		s.expire(now)
	}
}

// follow makes the subjects those of a table.
func (e *Recorder) follow(t *catalog.Table, now time.Time) {
	subjects, namespaces := make(map[string]*subject, len(e.subjects)), map[string]bool{}
	for w := range t.Workloads() {
		if w.UID == "" {
			continue
		}
		s := e.subjects[w.UID]
		if s == nil {
			// An eviction that is found in force is not news.
			s = &subject{ref: w.Ref, uid: w.UID, found: now, records: map[topic]*record{}}
			s.evictionNotes(nil, w, e.Pools, t)
		}
		subjects[w.UID], namespaces[w.Ref.Namespace] = s, true
	}
	e.table, e.subjects = t, subjects
	maps.DeleteFunc(e.failures, func(namespace string, _ eventFailure) bool { return !namespaces[namespace] })
}

// take files notes, and counts those that are news or are due to be repeated.
func (s *subject) take(notes []note, now time.Time) {
	for _, n := range notes {
		key := topic{reason: n.reason}
		if n.reason == reasonSettingsWarning {
			key.warning = n.message
		}
		r := s.records[key]
		if r == nil {
			r = &record{}
			s.records[key] = r
		}
		// A lapse of a sweep or two does not end a state, unless the model woke in it.
		if woke := s.records[topic{reason: reasonWoke}]; now.Sub(r.seen) > eventDelay || woke != nil && woke.seen.After(r.seen) {
			r.began = now
		}
		r.seen = now
		if n.lasting && now.Sub(r.began) < eventDelay {
			continue
		}
		switch {
		case n.lasting && r.at.IsZero() && r.began.Equal(s.found):
			r.changed = time.Time{}
		case !n.lasting || n != r.note || r.at.Before(r.began):
			r.changed = now
		case now.Sub(r.at) < eventRefresh:
			continue
		}
		r.note, r.at = n, now
		r.unwritten++
	}
}

func (s *subject) expire(now time.Time) {
	maps.DeleteFunc(s.records, func(_ topic, r *record) bool { return now.Sub(r.seen) > eventMemory })
}

// Run writes the Events until ctx ends.
func (e *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, w := range e.due(time.Now()) {
			if !e.Pools.Leading() || e.failedLately(w.subject.ref.Namespace) {
				continue
			}
			err := mergeEvent(ctx, e.Client, w.event(), w.coveredBy)
			if ctx.Err() != nil {
				return
			}
			e.finish(w, err, time.Now())
		}
	}
}

// An eventWrite is a record as it was when its turn came.
type eventWrite struct {
	record
	subject *subject
	topic   topic
}

// due returns this second's writes. The Events that were tried longest ago go
// first, so that models which flap cannot keep others waiting.
func (e *Recorder) due(now time.Time) []eventWrite {
	leading := e.Pools.Leading()
	e.mu.Lock()
	defer e.mu.Unlock()
	var writes []eventWrite
	for _, s := range e.subjects {
		for key, r := range s.records {
			if !leading {
				r.unwritten = min(r.unwritten, 1) // The leader has counted all but perhaps the last.
			} else if r.unwritten > 0 && now.Sub(r.tried) >= eventPause && now.Sub(e.failures[s.ref.Namespace].at) >= eventPause {
				writes = append(writes, eventWrite{*r, s, key})
			}
		}
	}
	slices.SortFunc(writes, func(a, b eventWrite) int {
		// Of equals, Warning goes before Normal.
		return cmp.Or(a.tried.Compare(b.tried), cmp.Compare(b.reason.eventType(), a.reason.eventType()), a.at.Compare(b.at))
	})
	return writes[:min(len(writes), eventsPerSecond)]
}

func (e *Recorder) failedLately(namespace string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.failures[namespace].at) < eventPause
}

func (w eventWrite) event() *corev1.Event {
	ref, at := w.subject.ref, metav1.NewTime(w.at)
	sum := sha256.Sum256(fmt.Append(nil, w.subject.uid, w.topic))
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: fmt.Sprintf("%.200s.%x", ref.Name, sum[:8])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: scaledobject.APIVersion, Kind: "ScaledObject", Namespace: ref.Namespace, Name: ref.Name, UID: types.UID(w.subject.uid),
		},
		Type: w.reason.eventType(), Reason: string(w.reason), Message: w.text(),
		Source: corev1.EventSource{Component: "rouse"}, ReportingController: "rouse",
		Count: w.unwritten, FirstTimestamp: at, LastTimestamp: at,
	}
}

// text bounds the message, which may quote the cluster or a setting.
func (w eventWrite) text() string { return fmt.Sprintf("%.1000s", w.message) }

// coveredBy reports whether another scaler has recorded the same. That one saw it
// at its own sweep, and its time is stored in whole seconds.
func (w eventWrite) coveredBy(stored *corev1.Event) bool {
	const skew = 3 * time.Second
	at := stored.LastTimestamp.Time
	return at.After(w.changed.Add(-skew)) && (!w.lasting || stored.Message == w.text() && w.at.Sub(at) < eventRefresh/2)
}

func (e *Recorder) finish(w eventWrite, err error, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	namespace := w.subject.ref.Namespace
	r := cmp.Or(w.subject.records[w.topic], &record{}) // It may have expired meanwhile.
	r.tried = now
	switch {
	case err == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		r.unwritten = max(r.unwritten-w.unwritten, 0)
		delete(e.failures, namespace)
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		// The last leader was still writing. The next attempt sees what it wrote.
	default:
		if len(e.failures) == 0 {
			e.Log.Warn("cannot record Events; models are served and scaled as usual", zap.Error(err))
		}
		e.failures[namespace] = eventFailure{err, now}
	}
}

// Err says why Events are going unrecorded, or is nil.
func (e *Recorder) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, namespace := range slices.Sorted(maps.Keys(e.failures)) {
		// An older failure is no longer being retried, so it may have been mended.
		if f := e.failures[namespace]; time.Since(f.at) < 2*eventPause+kube.CallTimeout {
			return f.err
		}
	}
	return nil
}

// mergeEvent creates an Event, or adds it to the stored one of its name unless that covers it.
func mergeEvent(ctx context.Context, c *kube.Client, event *corev1.Event, coveredBy func(*corev1.Event) bool) error {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	send := func(req *rest.Request, body any) (*corev1.Event, error) {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		result := kube.Events.In(req, event.Namespace).Body(data).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		data, _ = result.Raw() // Its error is the one above.
		var stored corev1.Event
		return &stored, json.Unmarshal(data, &stored)
	}
	patch := func(fields map[string]any) (*corev1.Event, error) {
		return send(c.REST.Patch(types.MergePatchType).Name(event.Name), fields)
	}

	// An empty patch reads the Event, and needs no right to read those of others.
	stored, err := patch(map[string]any{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = send(c.REST.Post().SetHeader("Content-Type", "application/json"), event)
	case err == nil && !coveredBy(stored):
		_, err = patch(map[string]any{
			"metadata": map[string]string{"resourceVersion": stored.ResourceVersion},
			"message":  event.Message, "count": stored.Count + event.Count, "lastTimestamp": event.LastTimestamp,
		})
	}
	return err
}
