package scaledobject

import (
	"fmt"
	"slices"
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
				r.Warnings = append(r.Warnings, unpairedTimes(t, i)...)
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
