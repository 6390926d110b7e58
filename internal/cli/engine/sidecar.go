package engine

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rouse-scaler/rouse/internal/cli/container"
)

// A Sidecar is a container that listens beside the server, and may pass requests on to it.
type Sidecar struct {
	Name string
	Port int
	// Routes is set if requests are plainly meant to go through it.
	Routes bool
	// TLS is set if it takes only HTTPS.
	TLS bool
}

var (
	proxyName   = regexp.MustCompile(`rout|proxy|gateway|envoy|nginx`)
	monitorName = regexp.MustCompile(`metric|exporter|rbac|otel`)
	llmdImage   = regexp.MustCompile(`llm-d.*sidecar`)
	// The flags with which llm-d's sidecar, and others like it, are given the server's port.
	llmdUpstream = flags("--vllm-port", "--model-server-port")
	upstreamPort = flags("--upstream-port", "--backend-port", "--target-port")
)

// FindSidecar returns the container that seems to stand in front of the server, or nil.
func FindSidecar(pod *corev1.PodSpec, server *corev1.Container, serverPort int, namespace string, configMaps container.ConfigMaps) *Sidecar {
	// An init container runs beside the others only if it is always restarted.
	native := slices.DeleteFunc(slices.Clone(pod.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	var possible *Sidecar
	for _, c := range slices.Concat(native, pod.Containers) {
		if c.Name == server.Name && c.Image == server.Image {
			continue
		}
		sidecar := readSidecar(&c, container.Resolve(&c, namespace, configMaps), serverPort)
		if sidecar != nil && sidecar.Routes {
			return sidecar
		}
		possible = cmp.Or(possible, sidecar)
	}
	return possible
}

func readSidecar(c *corev1.Container, invocation container.Invocation, serverPort int) *Sidecar {
	var all command
	for _, part := range (command{words: slices.Concat(invocation.Command, invocation.Args), env: invocation.Env}).commands() {
		all.words = append(all.words, part.words...)
	}
	upstream, label := strconv.Itoa(serverPort), c.Name+" "+repository(c.Image)
	loopback := regexp.MustCompile(`(localhost|127\.0\.0\.1|\[::1\]):` + upstream + `\b`)
	llmd := llmdImage.MatchString(c.Image)
	told := llmd || all.value(llmdUpstream) == upstream
	points := all.value(upstreamPort) == upstream ||
		slices.ContainsFunc(slices.AppendSeq(slices.Clone(all.words), maps.Values(invocation.Env)), loopback.MatchString)

	s := &Sidecar{Name: c.Name, Routes: told || points && proxyName.MatchString(label)}
	listen := all.value(flags("--port", "--listen", "--listen-address", "--http-address"))
	s.Port, _ = strconv.Atoi(listen[strings.LastIndex(listen, ":")+1:])
	if s.Port == 0 && len(c.Ports) > 0 {
		s.Port = cmp.Or(container.Port(c, intstr.FromString("http")), int(c.Ports[0].ContainerPort))
	}
	if llmd {
		s.Port, s.TLS = cmp.Or(s.Port, 8000), all.value(flags("--secure-proxy", "--secure-serving")) != "false"
	}
	if s.Port == 0 || s.Port == serverPort || monitorName.MatchString(label) || !s.Routes && !points && !proxyName.MatchString(label) {
		return nil
	}
	return s
}
