package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// GPUs counts thousandths of a GPU, so that fractions add up exactly.
type GPUs int64

// OneGPU is a whole GPU.
const OneGPU GPUs = 1000

// ParseGPUs reads a number of GPUs above zero, which may be a fraction.
func ParseGPUs(text string) (GPUs, error) {
	f, err := ParsePositive(text)
	if g := math.Round(f * float64(OneGPU)); err == nil && g >= 1 && g < 1e12 {
		return GPUs(g), nil
	}
	return 0, errors.New("want a number of GPUs of at least 0.001, such as 2 or 0.5")
}

// Float returns g in whole GPUs.
func (g GPUs) Float() float64 { return float64(g) / float64(OneGPU) }

func (g GPUs) String() string { return strconv.FormatFloat(g.Float(), 'f', -1, 64) }

// A Pool is a number of GPUs that models share. It knows nothing of nodes.
type Pool struct {
	Name       string
	GPUs       GPUs
	Namespaces []string // Those that may use it; empty for all.
	MaxParked  int
	// Devices, if set, are the cards that "rouse serve" gives to the replicas.
	Devices []string
}

// ParsePool reads "name=gpus", which ":maxParked=n" and "@namespace+namespace" may follow.
func ParsePool(text string) (pool Pool, err error) {
	name, rest, ok := strings.Cut(text, "=")
	rest, namespaces, limited := strings.Cut(rest, "@")
	gpus, maxParked, parks := strings.Cut(rest, ":maxParked=")
	if !ok || strings.Contains(gpus, ":") {
		return pool, errors.New("want name=gpus, name=gpus@namespace+namespace or name=gpus:maxParked=n")
	}
	if pool.Name, err = ParseLabel(name); err != nil {
		return pool, err
	}
	if pool.GPUs, err = ParseGPUs(gpus); err != nil {
		return pool, err
	}
	if pool.MaxParked = DefaultMaxParked; parks {
		pool.MaxParked, err = ParseMaxParked(maxParked)
	}
	if err == nil && limited {
		pool.Namespaces, err = ParseLabels(strings.ReplaceAll(namespaces, "+", ","))
	}
	return pool, err
}

// ParseLabels reads a list of at least one Kubernetes name.
func ParseLabels(text string) ([]string, error) {
	names := ParseList(text)
	if len(names) == 0 {
		return nil, errors.New("want at least one namespace")
	}
	for _, name := range names {
		if _, err := ParseLabel(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// Pools are all the pools of an install.
type Pools []Pool

// With returns the pools, and those in a comma list.
func (ps Pools) With(text string) (Pools, error) {
	for _, item := range ParseList(text) {
		pool, err := ParsePool(item)
		if err != nil {
			return nil, err
		} else if _, taken := ps.Find(pool.Name); taken {
			return nil, fmt.Errorf("the pool %s is given twice", pool.Name)
		}
		ps = append(ps, pool)
	}
	return ps, nil
}

func (ps Pools) String() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		if texts[i] = p.Name + "=" + p.GPUs.String(); p.MaxParked != DefaultMaxParked {
			texts[i] += ":maxParked=" + strconv.Itoa(p.MaxParked)
		}
	}
	return strings.Join(texts, ",")
}

// Find returns the pool of that name.
func (ps Pools) Find(name string) (Pool, bool) {
	if i := slices.IndexFunc(ps, func(p Pool) bool { return p.Name == name }); i >= 0 {
		return ps[i], true
	}
	return Pool{}, false
}

// admit says which key keeps a model from ever having room, and why.
func (ps Pools) admit(namespace string, s *Settings) (key string, err error) {
	pool, known := ps.Find(s.Pool)
	switch {
	case s.Pool == "":
	case !known:
		return "pool", errors.New("no such pool; " +
			"define it under pools in the chart's values or the model file, or give Rouse itself --pool")
	case len(pool.Namespaces) > 0 && !slices.Contains(pool.Namespaces, namespace):
		return "pool", fmt.Errorf("is not open to the namespace %s", namespace)
	case s.GPUs > pool.GPUs && s.GPUs == OneGPU:
		return "pool", fmt.Errorf("has %v GPUs, and a replica needs 1 unless gpus says otherwise", pool.GPUs)
	case s.GPUs > pool.GPUs:
		return "gpus", fmt.Errorf("is more than the %v of pool %s", pool.GPUs, pool.Name)
	case pool.Devices != nil && s.GPUs > OneGPU && s.GPUs%OneGPU != 0:
		return "gpus", fmt.Errorf("must be whole or below 1, as a fraction cannot straddle the devices of pool %s", pool.Name)
	}
	return "", nil
}

func parsePriority(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("want a whole number")
	}
	return int(n), nil
}
