package scaledobject

import "time"

// DefaultMaxReplicaCount is KEDA's, for a ScaledObject that sets none.
const DefaultMaxReplicaCount = 100

// Timers are those of a ScaledObject and its HPA.
type Timers struct {
	Poll          time.Duration // pollingInterval
	Cooldown      time.Duration // cooldownPeriod
	Stabilization time.Duration // The HPA's window for scaling down.
}

// leastCooldown returns the shortest cooldown that outlasts a false "inactive". When an
// object is edited, KEDA 2.20 can count a poll as inactive without asking. By then its
// note of the last activity, which is in whole seconds, is up to a poll and a second old.
func leastCooldown(poll time.Duration) time.Duration { return poll + 2*time.Second }

// OutageCooldown is a cooldown that keeps a model up while no scaler answers, which
// KEDA now and then takes for idleness. It leaves time for an alert to be acted on.
const OutageCooldown = 15 * time.Minute

var (
	// DefaultTimers are what KEDA and the HPA assume.
	DefaultTimers = Timers{Poll: 30 * time.Second, Cooldown: 5 * time.Minute, Stabilization: 5 * time.Minute}
	// PoolTimers let a pool's GPUs change hands as soon as is safe, where only KEDA can stop a model.
	PoolTimers = Timers{Poll: time.Second, Cooldown: leastCooldown(time.Second)}
)

// Timers returns the spec's timers, with the defaults for those that it leaves out.
func (s *Spec) Timers() Timers {
	or := func(seconds *int, fallback time.Duration) time.Duration {
		if seconds == nil {
			return fallback
		}
		return time.Duration(*seconds) * time.Second
	}
	return Timers{
		Poll:          or(s.PollingInterval, DefaultTimers.Poll),
		Cooldown:      or(s.CooldownPeriod, DefaultTimers.Cooldown),
		Stabilization: or(s.Advanced.HPA.Behavior.ScaleDown.Stabilization, DefaultTimers.Stabilization),
	}
}
