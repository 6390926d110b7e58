package model

import (
	"errors"
	"fmt"
	"strconv"
)

// A ParkMethod is a way to have a server free its GPU and keep running. The zero value is none.
type ParkMethod string

// The methods.
const (
	ParkVLLM   ParkMethod = "vllm"
	ParkOllama ParkMethod = "ollama"
)

// DefaultMaxParked is for a pool that does not set maxParked.
const DefaultMaxParked = 4

func parseParkMethod(text string) (ParkMethod, error) {
	if m := ParkMethod(text); m == ParkVLLM || m == ParkOllama {
		return m, nil
	}
	return "", errors.New("want vllm or ollama")
}

func parseParkedGPUs(text string) (GPUs, error) {
	if f, err := strconv.ParseFloat(text, 64); err == nil && f == 0 {
		return 0, nil
	}
	return ParseGPUs(text)
}

// ParseMaxParked reads a pool's maxParked. Zero turns parking off there.
func ParseMaxParked(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("want a whole number of models, such as 4")
	}
	return int(n), nil
}

// checkPark rejects a park that could not work. The defaults must have been filled in.
func (s *Settings) checkPark(reject func(key string, err error)) {
	var err error
	switch {
	case s.Park == "":
		return
	case s.ParkedGPUs >= s.GPUs:
		reject("parkedGPUs", fmt.Errorf("must be less than the %v that a replica takes when it is awake", s.GPUs))
		s.ParkedGPUs = 0
	case s.ViaService:
		err = errors.New("cannot be used with via: service, as Rouse must call the pod itself")
	case s.CountOnly:
		err = errors.New("cannot be used with --mirror, as Rouse must hold the requests of a parked model")
	case s.FirstReplicas() > 1:
		err = fmt.Errorf("keeps one replica, but KEDA keeps the minReplicaCount of %d", s.FirstReplicas())
	}
	if err != nil {
		reject("park", err)
	}
	if err != nil || s.Pool == "" {
		s.Park = ""
	}
}

// UnparkIsLoad reports whether a server that is parked this way must load its weights again.
func (m ParkMethod) UnparkIsLoad() bool { return m == ParkOllama }
