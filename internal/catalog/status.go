package catalog

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// Status is the part of a workload that follows its pods.
type Status struct {
	// Replicas is the workload's size, counting pods that have no address yet.
	Replicas int
	Pods     []Pod
	// Static means that the pods are fixed addresses from a file. No kubelet
	// checks them, so Rouse must keep doing so.
	Static bool
	// Service, if its Addr is set, takes the requests in place of the pods.
	Service Pod

	// Owned are the workload's pods that are not terminating, with or without an
	// address. Rolling is set while they are of more than one revision.
	Owned   []OwnedPod
	Rolling bool
	Newest  time.Time // When the last of them was made.
	// Revision tells the template or command of the newest that serves from others. It is empty if that is unknown.
	Revision string

	Counts   PodCounts
	Startup  Startup
	Problems Problems

	// Devices has the GPUs of each running process of a Command, oldest first.
	// LeavingDevices has those of the processes that are on their way out.
	Devices, LeavingDevices [][]string
	// CrowdedOut is set while others' processes leave a Command no room to start, or to be unparked.
	CrowdedOut bool
	// Failure is the last of a Command, until one of its processes is ready again.
	// Down is set while no other process has taken the failed one's place.
	Failure *Failure
	Down    bool
	// LastFailure stays after that, until the command is changed. Failures counts those since then.
	LastFailure *Failure
	Failures    int
	// Warnings are about a Command's processes.
	Warnings []string
}

// A Failure is how a Command's process went wrong. It is for operators alone.
type Failure struct {
	At      time.Time
	Message string
	// Loading is how long the process had been, or zero if it had become ready.
	Loading time.Duration
	// ExitCode is nil unless the process exited by itself.
	ExitCode *int
	// Cause is the line of its output that seems to say why, if any.
	Cause  string
	Output []string // Its last lines.
}

// A Pod is an address that can take a model's requests, now or soon.
type Pod struct {
	// Name is the Kubernetes name, or the address where there is none.
	Name  string
	Addr  string
	State PodState
	H2C   bool // It speaks HTTP/2 without TLS.
	// Local is set for a process of "rouse serve".
	Local bool
	// Behind is set when Addr is a Service: it is the number of ready pods there.
	Behind int
}

// An OwnedPod is a pod as its workload's controller sees it.
type OwnedPod struct {
	Name  string
	Ready bool
	// Marked is set if Rouse has chosen it to be the next that is removed.
	Marked   bool
	Revision string
	// Outdated is set for a process that is not as the model file would have it now.
	Outdated bool
}

// A PodState is what the source says of a pod.
type PodState int

// The states of a pod. A terminating pod is not listed at all.
const (
	NotReady PodState = iota
	Ready
)

// Is reports whether two are the same pod, whatever its state.
func (p Pod) Is(other Pod) bool { return p.Addr == other.Addr && p.Name == other.Name }

// Size returns the number of replicas that the address stands for.
func (p Pod) Size() int { return max(p.Behind, 1) }

// PodCounts counts a workload's pods, whether or not they have an address.
type PodCounts struct {
	// Running pods exist or are about to, and are not terminating.
	Running       int
	Ready         int
	Unschedulable int
	Terminating   int
}

// Startup is the progress of the pod that is nearest to serving. Its Wait is
// zero if no pod can be seen.
type Startup struct {
	wait.Wait
	// Since is when that pod began to load or, if it is ready, became so.
	Since time.Time
}

// Problems say what is wrong with the objects that a workload depends on.
type Problems struct{ Workload, Service, Autoscaler string }

// Targets returns the addresses that requests are sent to.
func (s *Status) Targets() []Pod {
	if s.Service.Addr == "" {
		return s.Pods
	}
	service := s.Service
	if service.Behind = s.Ready(); service.Behind == 0 {
		return nil
	}
	return []Pod{service}
}

// Superseded reports whether a pod is of another revision than the workload's.
func (s *Status) Superseded(name string) bool {
	return slices.ContainsFunc(s.Owned, func(p OwnedPod) bool {
		return p.Name == name && p.Revision != "" && p.Revision != s.Revision
	})
}

// Surge returns the pods that a rollout has added beyond the replicas.
func (s *Status) Surge() int {
	if !s.Rolling {
		return 0
	}
	return max(len(s.Owned)-s.Replicas, 0)
}

// Ready returns the number of pods that the source finds ready.
func (s *Status) Ready() int {
	if s.Static {
		return s.Counts.Ready
	}
	n := 0
	for _, p := range s.Pods {
		if p.State == Ready {
			n++
		}
	}
	return n
}
