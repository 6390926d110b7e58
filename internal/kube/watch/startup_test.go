package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func TestPodStartup(t *testing.T) {
	const running = `"state":{"running":{"startedAt":"2026-01-01T00:00:00Z"}}`
	containers := func(fields ...string) string {
		text := `"containerStatuses":[{` + fields[0] + `}`
		for _, more := range fields[1:] {
			text += `,{` + more + `}`
		}
		return text + "]"
	}
	waiting := func(reason, message string) string {
		return `"state":{"waiting":{"reason":"` + reason + `","message":"` + message + `"}}`
	}
	ended := func(reason, restarts string) string {
		return `,"restartCount":` + restarts + `,"lastState":{"terminated":{"exitCode":1,"reason":"` + reason + `"}}`
	}
	unscheduled := func(message string) string {
		return `"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"` + message + `"}]`
	}
	for name, tc := range map[string]struct {
		status   string
		cause    wait.Cause
		hopeless bool
	}{
		"just created":                {`"phase":"Pending"`, wait.Starting, false},
		"no GPU":                      {unscheduled("1 Insufficient cpu, 3 Insufficient amd.com/gpu."), wait.NoGPU, false},
		"no slice of one":             {unscheduled("2 Insufficient nvidia.com/mig-1g.5gb."), wait.NoGPU, false},
		"a GPU node's taint":          {unscheduled("1 node(s) had untolerated taint {nvidia.com/gpu: present}."), wait.Unschedulable, false},
		"pulling":                     {containers(waiting("ContainerCreating", "")), wait.PullingImage, false},
		"unparsable image":            {containers(waiting("InvalidImageName", "")), wait.ImagePullFailed, true},
		"no such image":               {containers(waiting("ErrImagePull", "manifest unknown")), wait.ImagePullFailed, true},
		"slow registry":               {containers(waiting("ErrImagePull", "i/o timeout")), wait.ImagePullFailed, false},
		"rate limit":                  {containers(waiting("ImagePullBackOff", "toomanyrequests")), wait.ImagePullFailed, false},
		"missing secret":              {containers(waiting("CreateContainerConfigError", "secret not found")), wait.Misconfigured, true},
		"a node that has just joined": {containers(waiting("CreateContainerConfigError", "failed to sync secret cache")), wait.Starting, false},
		"a crash after a week":        {containers(`"restartCount":3,"state":{"terminated":{"exitCode":1,"startedAt":"2026-01-01T00:00:00Z","finishedAt":"2026-01-08T00:00:00Z"}}`), wait.CrashLoop, false},
		"loading":                     {containers(running), wait.Loading, false},
		"fetching weights":            {`"initContainerStatuses":[{` + running + `}],` + containers(waiting("PodInitializing", "")), wait.Loading, false},
		"after one crash":             {containers(running + ended("Error", "1")), wait.Loading, false},
		"between two crashes":         {containers(waiting("CrashLoopBackOff", "") + ended("Error", "1")), wait.CrashLoop, false},
		"crashing on and on":          {containers(waiting("CrashLoopBackOff", "") + ended("Error", "3")), wait.CrashLoop, true},
		"trying once more":            {containers(running + ended("Error", "5")), wait.CrashLoop, false},
		"killed for memory":           {containers(running + ended("OOMKilled", "1")), wait.OutOfMemory, false},
		"a sidecar's bad name":        {containers(running, waiting("InvalidImageName", "")), wait.ImagePullFailed, true},
		"a sidecar's old kill":        {containers(running, `"ready":true,`+running+ended("OOMKilled", "4")), wait.Loading, false},
	} {
		p := decode[pod](t, `{"status":{`+tc.status+`}}`)
		p.trim()
		assert.Equal(t, tc.cause, p.Startup.Cause, name)
		assert.Equal(t, tc.hopeless, p.Startup.Permanent, name)
	}
}
