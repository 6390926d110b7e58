package file

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// parsePools adds the file's pools to those of the flags. Each is "name: gpus",
// or a mapping with gpus, namespaces, maxParked and devices.
func parsePools(node *yaml.Node, pools model.Pools, runsCommands bool) (model.Pools, error) {
	entries, err := yamlnode.Fields(node)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pool := model.Pool{Name: entry.Key, MaxParked: model.DefaultMaxParked}
		if _, err := model.ParseLabel(pool.Name); err != nil {
			return nil, entry.Errorf("pool %q: %w", pool.Name, err)
		} else if _, taken := pools.Find(pool.Name); taken {
			return nil, entry.Errorf("pool %q: is also given with --pool", pool.Name)
		}
		fields := []yamlnode.Field{{Key: "gpus", Line: entry.Line, Value: entry.Value}}
		if entry.Value.Kind == yaml.MappingNode {
			if fields, err = yamlnode.Fields(entry.Value); err != nil {
				return nil, err
			}
		}
		for _, f := range fields {
			text, err := valueText(f.Value, f.Key == "namespaces" || f.Key == "devices")
			switch {
			case err != nil:
			case f.Key == "gpus":
				pool.GPUs, err = model.ParseGPUs(text)
			case f.Key == "namespaces":
				pool.Namespaces, err = model.ParseLabels(text)
			case f.Key == "maxParked":
				pool.MaxParked, err = model.ParseMaxParked(text)
			case f.Key == "devices" && !runsCommands:
				err = model.ErrServeOnly
			case f.Key == "devices":
				pool.Devices, err = parseDevices(text, pools)
			default:
				err = model.UnknownKey(f.Key, []string{"gpus", "namespaces", "maxParked", "devices"})
			}
			if err != nil {
				return nil, f.Errorf("pool %q: %w", pool.Name, &model.SettingError{Key: f.Key, Value: text, Err: err})
			}
		}
		cards := model.GPUs(len(pool.Devices)) * model.OneGPU
		if pool.GPUs = cmp.Or(pool.GPUs, cards); pool.GPUs == 0 {
			return nil, entry.Errorf("pool %q: needs gpus", pool.Name)
		} else if cards > 0 && pool.GPUs > cards {
			return nil, entry.Errorf("pool %q: has %v gpus, but devices lists only %v", pool.Name, pool.GPUs, cards)
		}
		pools = append(slices.Clip(pools), pool)
	}
	return pools, nil
}

func parseDevices(text string, others model.Pools) ([]string, error) {
	devices, err := model.ParseDevices(text)
	for _, id := range devices {
		if i := slices.IndexFunc(others, func(p model.Pool) bool { return slices.Contains(p.Devices, id) }); i >= 0 {
			return nil, fmt.Errorf("%s is already in pool %s", id, others[i].Name)
		}
	}
	return devices, err
}
