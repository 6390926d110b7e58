package model

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

var deviceID = regexp.MustCompile(`^(0|[1-9]\d{0,3}|(GPU|MIG)-[\w/-]+)$`)

// ParseDevices reads a list of GPU indexes or UUIDs.
func ParseDevices(text string) ([]string, error) {
	ids := ParseList(text)
	for i, id := range ids {
		if !deviceID.MatchString(id) {
			return nil, fmt.Errorf(`want indexes, or UUIDs as "nvidia-smi -L" prints them, not %q`, id)
		} else if slices.Contains(ids[:i], id) {
			return nil, fmt.Errorf("lists %s twice", id)
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("want at least one GPU, such as [0]")
	}
	return ids, nil
}

// DeviceLoads is how much of each device is taken.
type DeviceLoads map[string]GPUs

// Add records a replica that takes so many GPUs on the given devices.
func (l DeviceLoads) Add(devices []string, gpus GPUs) {
	for _, id := range devices {
		l[id] += gpus / GPUs(len(devices))
	}
}

// Overloaded reports whether any of the devices has more than it can take.
func (l DeviceLoads) Overloaded(devices []string) bool {
	return slices.ContainsFunc(devices, func(id string) bool { return l[id] > OneGPU })
}

// Place chooses among devices for a replica, or returns nil if it fits nowhere.
// A fraction goes on the fullest device with room, to keep the others whole.
func (l DeviceLoads) Place(devices []string, gpus GPUs) []string {
	roomy := slices.DeleteFunc(slices.Clone(devices), func(id string) bool { return l[id]+min(gpus, OneGPU) > OneGPU })
	slices.SortStableFunc(roomy, func(a, b string) int { return int(l[b] - l[a]) })
	if n := int(max(gpus/OneGPU, 1)); n <= len(roomy) {
		return roomy[:n]
	}
	return nil
}
