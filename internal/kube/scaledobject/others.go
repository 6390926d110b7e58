package scaledobject

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones of its own.

	"github.com/robfig/cron/v3"

	"github.com/rouse-scaler/rouse/internal/model"
)

// readOtherTriggers reads the triggers beside Rouse's. It returns the first field
// by which KEDA may want replicas that Rouse cannot foresee, or nil.
func (s *Spec) readOtherTriggers(r *Reading, claims Claims) (opaque *Finding) {
	formula := s.Advanced.Modifiers.Formula != ""
	if formula { // It can make anything of the schedules too.
		opaque = &Finding{[]string{"advanced", "scalingModifiers"}, "Rouse cannot know what the formula of scalingModifiers wants", "remove it"}
	}
	for i, t := range s.Triggers {
		if formula || claims.Own(t) {
			continue
		}
		other := &Finding{TriggerPath(i), fmt.Sprintf("Rouse cannot know what the %.40s trigger wants", t.Type), "remove that trigger"}
		if t.Type == "cron" {
			schedule, err := parseSchedule(t)
			if err == nil {
				r.Schedules = append(r.Schedules, schedule)
				continue
			}
			other = &Finding{TriggerPath(i, "metadata"), fmt.Sprintf("Rouse cannot follow the cron trigger (%v)", err), "correct it"}
			if r.Settings.Pool == "" {
				r.Warnings = append(r.Warnings, *other)
			}
		}
		if opaque == nil {
			opaque = other
		}
	}
	if opaque != nil && r.Settings.Pool != "" {
		r.Warnings = append(r.Warnings, Finding{opaque.Path, opaque.Text + ", so the model may take GPUs that its pool has given to another", opaque.Fix})
	}
	return opaque
}

// HasOtherScaler reports whether more than one trigger is something other than a schedule.
func (s *Spec) HasOtherScaler() bool {
	return len(slices.DeleteFunc(slices.Clone(s.Triggers), func(t Trigger) bool { return t.Type == "cron" })) > 1
}

// cronSyntax is KEDA's.
var cronSyntax = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

func parseSchedule(t Trigger) (s model.Schedule, err error) {
	if t.MetricType == "Value" {
		return s, errors.New("its metricType is Value")
	}
	name := strings.TrimSpace(t.Metadata["timezone"])
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return s, fmt.Errorf("timezone: %.40q: want a name such as Europe/Paris", name)
	}
	if s.Start, err = parseRecurrence(t, "start", zone); err != nil {
		return s, err
	}
	if s.End, err = parseRecurrence(t, "end", zone); err != nil {
		return s, err
	}
	if t.Metadata["start"] == t.Metadata["end"] {
		return s, errors.New("its start and end are the same")
	}
	if s.Replicas, err = strconv.Atoi(strings.TrimSpace(t.Metadata["desiredReplicas"])); err != nil || s.Replicas < 1 {
		return s, fmt.Errorf("desiredReplicas: %.40q: want a whole number above zero", t.Metadata["desiredReplicas"])
	}
	return s, nil
}

func parseRecurrence(t Trigger, key string, zone *time.Location) (model.Recurrence, error) {
	text := strings.TrimSpace(t.Metadata[key])
	unreadable := fmt.Errorf("%s: %.40q: want five fields, such as 0 8 * * 1-5", key, text)
	if !strings.Contains(text, " ") { // The parser panics on a zone that has no fields after it.
		return nil, unreadable
	}
	times, err := cronSyntax.Parse(text)
	if err != nil {
		return nil, unreadable
	}
	// The parser looks five years ahead, which from here has every day that there is.
	someDay := time.Date(2000, 1, 1, 0, 0, 0, 0, zone)
	if times.Next(someDay).IsZero() {
		return nil, fmt.Errorf("%s: %.40q: that day never comes", key, text)
	}
	return zoned{times, zone}, nil
}

type zoned struct {
	times cron.Schedule
	zone  *time.Location
}

func (z zoned) Next(t time.Time) time.Time { return z.times.Next(t.In(z.zone)) }
