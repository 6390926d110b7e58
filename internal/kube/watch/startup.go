package watch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// crashesToGiveUp is the number of restarts after which no request is held for
// the next. The kubelet has by then begun to wait 40 s or more between tries.
const crashesToGiveUp = 3

// goodRun is how long a container must run for the kubelet to forget its crashes.
const goodRun = 10 * time.Minute

// These match the words of the scheduler and of container runtimes, for which
// there are no codes.
var (
	lacksGPU     = regexp.MustCompile(`(?i)insufficient \S*(gpu|mig-|tpu|neuron|gaudi)|cannot allocate all claims`)
	noSuchImage  = regexp.MustCompile(`(?i)not ?found|manifest unknown|denied|unauthorized|does not exist|no match for platform`)
	registryFlap = regexp.MustCompile(`(?i)timeout|timed out|deadline|too ?many ?requests|connection|unavailable`)
	vagueBackOff = regexp.MustCompile(`^(Back-off pulling image "[^"]*")?$`)
	lacksConfig  = regexp.MustCompile(`not found|couldn't find key|runAsNonRoot`)
	quoted       = regexp.MustCompile(`"[^"]*"`)
)

// trim replaces the status with what it comes to.
func (p *pod) trim() {
	p.Startup, p.Started = p.startup(), p.started()
	p.VagueBackOff = slices.ContainsFunc(p.containers(), func(c container) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "ImagePullBackOff" && vagueBackOff.MatchString(c.State.Waiting.Message)
	})
	if detail := p.Startup.Detail; detail != "" {
		p.Startup.Detail = fmt.Sprintf("pod %s: %.500s", p.Metadata.Name, detail)
	}
	p.Status.Conditions, p.Status.InitContainers, p.Status.Containers = nil, nil, nil
}

func (p *pod) containers() []container {
	return slices.Concat(p.Status.InitContainers, p.Status.Containers)
}

// startup says why a request would wait if this were the only pod. So for a
// pod that is ready, it says that it cannot be reached.
func (p *pod) startup() catalog.Startup {
	ready, scheduled := p.Status.Conditions.find("Ready"), p.Status.Conditions.find("PodScheduled")
	switch {
	case ready.Status == "True":
		return catalog.Startup{Since: ready.Since.Time, Wait: wait.Wait{
			Cause: wait.Unreachable, Detail: "it is ready; check that it has a readinessProbe, the Service's selector and port, readinessPath, and any NetworkPolicy",
		}}
	case scheduled.Status == "False" && scheduled.Reason == "Unschedulable" && lacksGPU.MatchString(scheduled.Message):
		return catalog.Startup{Wait: wait.Wait{Cause: wait.NoGPU, Detail: scheduled.Message}}
	case scheduled.Status == "False" && scheduled.Reason == "Unschedulable":
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Unschedulable, Detail: scheduled.Message}}
	case scheduled.Status == "False" && scheduled.Reason == "SchedulingGated": // As while Kueue has no quota for it.
		return catalog.Startup{Wait: wait.Wait{
			Cause: wait.Unschedulable, Note: "its pod is waiting to be scheduled", Detail: "SchedulingGated: " + cmp.Or(scheduled.Message, "it has a scheduling gate"),
		}}
	}

	// A pod is as far as the last of its containers.
	var worst wait.Wait
	for _, c := range p.containers() {
		if w := c.startup(); w.Cause != "" && (worst.Cause == "" || worst.EndsBefore(w)) {
			worst = w
		}
	}
	if worst.Cause == "" { // Its containers run, or it has yet to report on them.
		if worst.Cause = wait.Starting; !p.started().IsZero() {
			worst.Cause = wait.Loading
		}
	}
	return catalog.Startup{Wait: worst, Since: p.started()}
}

// started returns when the first container began that still runs, or has done its job.
func (p *pod) started() (first time.Time) {
	for _, c := range p.containers() {
		var at time.Time
		if running, ended := c.State.Running, c.State.Terminated; running != nil {
			at = running.StartedAt.Time
		} else if ended != nil && ended.ExitCode == 0 {
			at = ended.StartedAt.Time
		}
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// startup returns the zero Wait for a container that holds nothing up.
func (c *container) startup() wait.Wait {
	if c.Ready {
		return wait.Wait{}
	}
	var reason, message string
	if waiting := c.State.Waiting; waiting != nil {
		reason, message = waiting.Reason, waiting.Message
	}
	detail := fmt.Sprintf("container %s: %s", c.Name, cmp.Or(message, reason))
	switch reason {
	case "ContainerCreating": // The status does not tell a pull from a mount.
		return wait.Wait{Cause: wait.PullingImage, Detail: fmt.Sprintf("container %s: pulling %s, or mounting volumes", c.Name, c.Image)}
	case "InvalidImageName", "ErrImageNeverPull":
		return wait.Wait{Cause: wait.ImagePullFailed, Detail: detail, Permanent: true}
	case "ErrImagePull", "ImagePullBackOff":
		why := quoted.ReplaceAllString(message, "") // An image can have any name.
		return wait.Wait{Cause: wait.ImagePullFailed, Detail: detail, Permanent: noSuchImage.MatchString(why) && !registryFlap.MatchString(why)}
	case "CreateContainerConfigError":
		if lacksConfig.MatchString(message) {
			return wait.Wait{Cause: wait.Misconfigured, Detail: detail, Permanent: true}
		}
		return wait.Wait{Cause: wait.Starting, Detail: detail} // As on a node that has just joined.
	case "CreateContainerError", "RunContainerError":
		return wait.Wait{Cause: wait.CrashLoop, Detail: detail, Permanent: c.Restarts >= crashesToGiveUp}
	}

	end := cmp.Or(c.State.Terminated, c.LastState.Terminated)
	running := c.State.Running != nil
	if end == nil || end.ExitCode == 0 && c.Restarts == 0 {
		return wait.Wait{}
	}
	crashes := c.Restarts
	if end.FinishedAt.Sub(end.StartedAt.Time) > goodRun {
		crashes = 0
	}
	w := wait.Wait{
		Cause: wait.CrashLoop, Permanent: !running && crashes >= crashesToGiveUp,
		Detail: fmt.Sprintf("container %s: exit code %d (%s), %d restarts", c.Name, end.ExitCode, end.Reason, c.Restarts),
	}
	switch {
	case end.Reason == "OOMKilled":
		w.Cause = wait.OutOfMemory
	case running && crashes < 2: // One crash is no loop.
		return wait.Wait{}
	}
	return w
}
