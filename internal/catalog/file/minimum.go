package file

import (
	"errors"
	"fmt"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// minReplicasKey does for a command what a ScaledObject's minReplicaCount does for a workload.
const minReplicasKey = "minReplicas"

func parseMinReplicas(text string, defaults model.Defaults) (int, error) {
	if !defaults.RunsCommands {
		return 0, model.ErrServeOnly
	}
	if text == "0" {
		return 0, nil
	}
	n, err := model.ParseCount(text)
	if err != nil {
		return 0, errors.New("want a whole number of 0 or more")
	}
	return n, nil
}

// checkMinimums rejects those that their pool cannot hold, and warns of a model that they leave no room.
func checkMinimums(content catalog.Content, lines map[model.Ref]int) error {
	kept := map[string]model.GPUs{}
	for _, e := range content.Entries {
		s := &e.Settings
		kept[s.Pool] += model.GPUs(s.MinReplicas) * s.GPUs
		if pool, ok := content.Pools.Find(s.Pool); ok && kept[s.Pool] > pool.GPUs {
			return yamlnode.Errorf(lines[e.Ref], "%s: the pool %s has %v GPUs, and its models would keep %v",
				minReplicasKey, pool.Name, pool.GPUs, kept[s.Pool])
		}
	}
	for i := range content.Entries {
		e := &content.Entries[i]
		s := &e.Settings
		if pool, ok := content.Pools.Find(s.Pool); ok && s.MinReplicas == 0 && kept[s.Pool]+s.GPUs > pool.GPUs {
			e.WakeErr = fmt.Errorf("the %s of other models leave it no room in its pool", minReplicasKey)
			e.Warnings = append(e.Warnings, e.WakeErr.Error())
		}
	}
	return nil
}
