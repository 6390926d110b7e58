package file

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/model"
)

// parsePools adds the file's pools to those of the flags. Each is "name: gpus",
// or a mapping with gpus and namespaces.
func parsePools(node *yaml.Node, pools model.Pools) (model.Pools, error) {
	entries, err := mapping(node)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pool := model.Pool{Name: entry.key}
		if _, err := model.ParseLabel(pool.Name); err != nil {
			return nil, entry.errorf("pool %q: %w", pool.Name, err)
		} else if _, taken := pools.Find(pool.Name); taken {
			return nil, entry.errorf("pool %q: is also given with --pool", pool.Name)
		}
		fields := []field{{"gpus", entry.line, entry.value}}
		if entry.value.Kind == yaml.MappingNode {
			if fields, err = mapping(entry.value); err != nil {
				return nil, err
			}
		}
		for _, f := range fields {
			text, err := f.text(f.key == "namespaces")
			switch {
			case err != nil:
			case f.key == "gpus":
				pool.GPUs, err = model.ParseGPUs(text)
			case f.key == "namespaces":
				pool.Namespaces, err = model.ParseLabels(text)
			default:
				err = model.UnknownKey(f.key, []string{"gpus", "namespaces"})
			}
			if err != nil {
				return nil, f.errorf("pool %q: %w", pool.Name, &model.SettingError{Key: f.key, Value: text, Err: err})
			}
		}
		if pool.GPUs == 0 {
			return nil, entry.errorf("pool %q: needs gpus", pool.Name)
		}
		pools = append(slices.Clip(pools), pool)
	}
	return pools, nil
}
