package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/model"
)

// vLLM's sleep mode needs the flag, and its routes need the variable.
const (
	sleepFlag     = "--enable-sleep-mode"
	sleepVariable = "VLLM_SERVER_DEV_MODE"
)

func (c command) startsVLLM() bool { return c.serves("vllm") || c.mentions("vllm.entrypoints.") }

func (s *Server) readSleepMode(l launch) {
	mode, _ := strconv.Atoi(l.env[sleepVariable])
	flag, variable := l.has(flags(sleepFlag)), mode != 0
	s.CanSleep = flag && variable
	if !l.argsOnly && !l.startsVLLM() {
		return // A wrapper may add either.
	}
	if !flag && !l.has(flags("--config")) && !slices.ContainsFunc(l.words, container.Unresolved) {
		s.SleepLacks = append(s.SleepLacks, sleepFlag)
	}
	if value, set := l.env[sleepVariable]; !variable && !container.Unresolved(value) && (set || !l.unreadEnv) {
		s.SleepLacks = append(s.SleepLacks, sleepVariable+"=1")
	}
}

// CheckPark says why the server, which may be nil, is seen not to take a way of parking.
func (s *Server) CheckPark(method model.ParkMethod) error {
	switch {
	case method == "", s == nil, s.Engine == "", s.Engine == "NIM": // That may run vLLM.
		return nil
	case !strings.EqualFold(s.Engine, string(method)):
		return fmt.Errorf("park: %s has no effect, as its server is %s", method, s.Engine)
	case s.SleepLacks != nil:
		// Without the flag, it says that it is asleep and keeps its memory.
		return errors.New("it cannot be parked, as its vLLM lacks " + strings.Join(s.SleepLacks, " and "))
	}
	return nil
}
