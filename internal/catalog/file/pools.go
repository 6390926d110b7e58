package file

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// parsePools adds the file's pools to those of the flags. Each is "name: gpus",
// or a mapping with gpus and namespaces.
func parsePools(node *yaml.Node, pools model.Pools) (model.Pools, error) {
	entries, err := yamlnode.Fields(node)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pool := model.Pool{Name: entry.Key}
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
			text, err := valueText(f.Value, f.Key == "namespaces")
			switch {
			case err != nil:
			case f.Key == "gpus":
				pool.GPUs, err = model.ParseGPUs(text)
			case f.Key == "namespaces":
				pool.Namespaces, err = model.ParseLabels(text)
			default:
				err = model.UnknownKey(f.Key, []string{"gpus", "namespaces"})
			}
			if err != nil {
				return nil, f.Errorf("pool %q: %w", pool.Name, &model.SettingError{Key: f.Key, Value: text, Err: err})
			}
		}
		if pool.GPUs == 0 {
			return nil, entry.Errorf("pool %q: needs gpus", pool.Name)
		}
		pools = append(slices.Clip(pools), pool)
	}
	return pools, nil
}
