package scaledobject

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones of its own.

	"github.com/robfig/cron/v3"

	"github.com/rouse-scaler/rouse/internal/model"
)

// cronSyntax is KEDA's.
var cronSyntax = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// someMonday is where schedules are tried out. The parser looks five years ahead,
// which from here has every day that there is.
var someMonday = time.Date(2000, 1, 3, 0, 0, 0, 0, time.UTC)

// A cronTrigger is the metadata of one, as KEDA takes it.
type cronTrigger struct {
	zone       *time.Location
	start, end cron.Schedule
	replicas   int
}

// value trims, as KEDA does before it reads or compares anything.
func (t Trigger) value(key string) string { return strings.TrimSpace(t.Metadata[key]) }

// parseCron refuses what KEDA refuses, and nothing else.
func parseCron(t Trigger) (c cronTrigger, err error) {
	zone := t.value("timezone")
	if c.zone, err = time.LoadLocation(zone); err != nil || zone == "" {
		return c, fmt.Errorf("timezone: %.40q: want a name such as Europe/Paris", zone)
	}
	if c.start, err = parseTimes(t, "start"); err != nil {
		return c, err
	}
	if c.end, err = parseTimes(t, "end"); err != nil {
		return c, err
	}
	if t.value("start") == t.value("end") {
		return c, errors.New("its start and end are the same")
	}
	// KEDA reads it as JSON, which has no "+1" or "01".
	if json.Unmarshal([]byte(t.value("desiredReplicas")), &c.replicas) != nil || c.replicas == 0 {
		return c, fmt.Errorf("desiredReplicas: %.40q: want a whole number above zero", t.value("desiredReplicas"))
	}
	return c, nil
}

func parseTimes(t Trigger, key string) (cron.Schedule, error) {
	text := t.value(key)
	parserPanics := strings.Contains(text, "TZ=") && !strings.Contains(text, " ")
	if !parserPanics {
		if times, err := cronSyntax.Parse(text); err == nil {
			return times, nil
		}
	}
	return nil, fmt.Errorf("%s: %.40q: want five fields, such as 0 8 * * 1-5", key, text)
}

// parseSchedule also refuses what KEDA takes, but does nothing useful with.
func parseSchedule(t Trigger) (model.Schedule, error) {
	c, err := parseCron(t)
	switch {
	case err != nil:
	case t.MetricType == "Value":
		err = errors.New("its metricType is Value")
	case c.replicas < 0:
		err = fmt.Errorf("desiredReplicas: %d is below zero", c.replicas)
	case c.start.Next(someMonday).IsZero():
		err = fmt.Errorf("start: %.40q: that day never comes", t.value("start"))
	case c.end.Next(someMonday).IsZero():
		err = fmt.Errorf("end: %.40q: that day never comes", t.value("end"))
	}
	if err != nil {
		return model.Schedule{}, err
	}
	return model.Schedule{Start: zoned{c.start, c.zone}, End: zoned{c.end, c.zone}, Replicas: c.replicas}, nil
}

type zoned struct {
	times cron.Schedule
	zone  *time.Location
}

func (z zoned) Next(t time.Time) time.Time { return z.times.Next(t.In(z.zone)) }

// unpairedTimes warns if starts and ends do not take turns. KEDA keeps no state: a
// schedule is on whenever its next end comes before its next start.
func unpairedTimes(t Trigger, index int) []Finding {
	c, err := parseCron(t)
	if err != nil {
		return nil
	}
	const pairs = 400 // Over a year of a daily schedule.
	const clock = "Mon 15:04"
	warn := func(key, effect string) []Finding {
		text := "the cron trigger's start and end fall on different days, or do not take turns, so " + effect
		return []Finding{{TriggerPath(index, "metadata", key), text, "give each start one end, as with the same days"}}
	}
	// This is in UTC, where no change of the clocks skips a time.
	start := c.start.Next(someMonday)
	for range pairs {
		end := c.end.Next(start)
		nextStart := c.start.Next(start)
		nextEnd := c.end.Next(end)
		switch {
		case end.IsZero() || nextStart.IsZero() || nextEnd.IsZero():
			return nil
		case nextStart.Before(end):
			return warn("start", fmt.Sprintf("KEDA starts nothing on %s", start.Format(clock)))
		case nextEnd.Before(nextStart):
			return warn("end", fmt.Sprintf("KEDA keeps its replicas from %s to %s too",
				end.Format(clock), nextEnd.Format(clock)))
		}
		start = nextStart
	}
	return nil
}
