package local

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/model"
)

// sweep removes the containers that an earlier Rouse has left in a command's engine, unless
// that has been done. They still have their GPUs, so no replica is started meanwhile.
func (s *Supervisor) sweep(c *model.Command) {
	call, _ := c.ContainerCall()
	if call.Subcommand != "run" {
		return
	}
	engineEnv := maps.Clone(c.Env)
	maps.DeleteFunc(engineEnv, func(name, _ string) bool { return !choosesEngine.MatchString(name) })
	key := fmt.Sprintf("%q %q", call.Client, engineEnv)
	if slices.Contains(s.swept, key) {
		return
	}
	s.swept = append(s.swept, key)
	s.sweeping++
	s.watching.Go(func() {
		if err := s.removeLeftovers(c); err != nil {
			s.config.Log.Warn("cannot remove the containers that an earlier run may have left", zap.Error(err))
		}
		_ = s.do(func() { s.sweeping-- })
	})
}

// choosesEngine matches the variables by which one client may reach different engines.
var choosesEngine = regexp.MustCompile(`^(DOCKER_|CONTAINER|XDG_|HOME$|PATH$)`)

func (s *Supervisor) removeLeftovers(c *model.Command) error {
	e, err := engineOf(c, variables{})
	if err != nil {
		return err
	}
	ids, err := e.leftovers(s.owner)
	if len(ids) == 0 {
		return err
	}
	s.config.Log.Info("removing the containers that an earlier run has left", zap.Strings("containers", ids))
	failure := e.kill(ids)
	if ids, err = e.leftovers(s.owner); len(ids) > 0 {
		return failure
	}
	return err
}
