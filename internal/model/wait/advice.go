package wait

// advice is the one source of what to do. A test holds the table in docs/troubleshooting.md to it.
var advice = map[Cause]string{
	Starting:        "Wait. If it lasts, read the Events of the workload and its pod",
	PullingImage:    "Cache the image on the nodes",
	Loading:         "Wait. If it takes longer than usual, read the server's log. To spare clients the wait, raise `idleTimeout` or set a `fallbackModel`",
	Unparking:       "Wait. If it takes too long, the model is stopped and loaded anew",
	Busy:            "Raise `maxReplicaCount`, or `maxReplicas` in a model file. The detail says if further pods are stuck",
	Pool:            "Add GPUs, or change `priority`, `minStay` or `maxWait`",
	NoGPU:           "Add nodes, or put the models in a pool",
	Unschedulable:   "Read the scheduler's message in the detail",
	PodRefused:      "Look for a quota, a Pod Security rule or a missing service account",
	ImagePullFailed: "Fix the image's name or the pull secret",
	CrashLoop:       "Read its last log, with `kubectl logs --previous`, or `rouse logs MODEL` under `rouse serve`",
	OutOfMemory:     "Raise its memory limit",
	Unreachable:     "Check that it has a `readinessProbe`. Then check the Service's selector and port, `readinessPath`, NetworkPolicies and your mesh",
	KEDANotReacting: "Check KEDA's operator, the `scalerAddress`, and the metric `rouse_scalers_connected`",
	Paused:          "Lift the pause",
	Misconfigured:   "Run `rouse check`",
}

// Advice tells an operator what to do about a cause. Names are in backquotes.
func (c Cause) Advice() string { return advice[c] }
