package local

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An engineKey is the same for all commands that reach one engine.
type engineKey string

// A sweepState says how far an engine has been cleared of what an earlier Rouse has left.
type sweepState int

const (
	unswept sweepState = iota
	sweeping
	swept
	sweepFailed // Each replica on that engine then tries again, before it starts.
)

// choosesEngine matches the variables by which one client may reach different engines.
var choosesEngine = regexp.MustCompile(`^(DOCKER_|CONTAINER|XDG_|HOME$|PATH$)`)

// engineKeyOf returns "" for a command that runs no container itself.
func engineKeyOf(c *model.Command) engineKey {
	call, _ := c.ContainerCall()
	if call.Subcommand != "run" {
		return ""
	}
	env := maps.Clone(c.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return !choosesEngine.MatchString(name) })
	return engineKey(fmt.Sprintf("%q %q", call.Client, env))
}

// sweep removes the containers that an earlier Rouse has left in a command's engine, unless
// that has been done. They still have their GPUs, so no replica is started meanwhile.
func (s *Supervisor) sweep(c *model.Command) {
	key := engineKeyOf(c)
	if key == "" || s.sweeps[key] != unswept {
		return
	}
	s.sweeps[key] = sweeping
	s.watching.Go(func() {
		state := s.removeLeftovers(c)
		_ = s.do(func() { s.sweeps[key] = state })
	})
}

func (s *Supervisor) isSweeping() bool {
	return slices.Contains(slices.Collect(maps.Values(s.sweeps)), sweeping)
}

// removeLeftovers may be called from any goroutine.
func (s *Supervisor) removeLeftovers(c *model.Command) sweepState {
	e, err := engineOf(c, variables{})
	if err == nil {
		err = e.removeOrphans(s.owner, s.config.Log)
	}
	if err != nil {
		s.config.Log.Warn("cannot remove the containers that an earlier run may have left", zap.Error(err))
		return sweepFailed
	}
	return swept
}

func (e *engine) removeOrphans(owner string, log *zap.Logger) error {
	ids, err := e.leftovers(owner)
	if len(ids) == 0 {
		return err
	}
	log.Info("removing the containers that an earlier run has left", zap.Strings("containers", ids))
	failure := e.kill(ids)
	if ids, err = e.leftovers(owner); len(ids) > 0 {
		return failure
	}
	return err
}
