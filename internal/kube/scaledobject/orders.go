package scaledobject

// These are the annotations through which "rouse wake" and "rouse sleep" give their orders.
const (
	WakeUntilKey    = "rouse/wake-until"
	WakeReplicasKey = "rouse/wake-replicas"
	SleepKey        = "rouse/sleep"
)
