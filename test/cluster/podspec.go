package cluster

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

const annotationPrefix = "fake.rouse.test/"

var engines = map[string]fakemodel.Engine{
	"vllm": fakemodel.VLLM, "llama.cpp": fakemodel.LlamaCpp, "ollama": fakemodel.Ollama, "triton": fakemodel.Triton,
}

// A podSpec is what a pod asks of its fake model. The package comment lists the ways.
type podSpec struct {
	model      fakemodel.Config
	real       bool
	port       uint16
	readyDelay time.Duration
	fault      func(corev1.Container) corev1.PodStatus
}

func parsePod(pod *corev1.Pod) (podSpec, error) {
	container := pod.Spec.Containers[0]
	spec := podSpec{model: fakemodel.Config{Model: servedModelName(container.Args)}, port: 8000}
	if len(container.Ports) > 0 {
		spec.port = uint16(container.Ports[0].ContainerPort)
	}
	for key, value := range pod.Annotations {
		name, ours := strings.CutPrefix(key, annotationPrefix)
		if !ours {
			continue
		}
		var err error
		switch name {
		case "real":
			spec.real, err = strconv.ParseBool(value)
		case "load-time":
			spec.model.LoadTime, err = time.ParseDuration(value)
		case "engine":
			var known bool
			if spec.model.Engine, known = engines[value]; !known {
				err = errors.New("no such engine")
			}
		case "max-concurrency":
			spec.model.MaxConcurrency, err = strconv.Atoi(value)
		case "tokens":
			spec.model.Tokens, err = strconv.Atoi(value)
		case "token-interval":
			spec.model.TokenInterval, err = time.ParseDuration(value)
		case "ready-delay":
			spec.readyDelay, err = time.ParseDuration(value)
		case "park-time":
			var d time.Duration
			d, err = time.ParseDuration(value)
			spec.model.SleepMode, spec.model.Share = &fakemodel.SleepMode{SleepTime: d, WakeTime: d}, 1
		case "fault":
			if spec.fault = faults[value]; spec.fault == nil {
				err = errors.New("no such fault")
			}
		default:
			err = errors.New("no such setting")
		}
		if err != nil {
			return podSpec{}, fmt.Errorf("annotation %s: %w", key, err)
		}
	}
	return spec, nil
}

func servedModelName(args []string) string {
	const flag = "--served-model-name"
	for i, arg := range args {
		if name, ok := strings.CutPrefix(arg, flag+"="); ok {
			return name
		}
		if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
