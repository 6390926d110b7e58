package engine

import (
	"slices"
	"strconv"

	"github.com/rouse-scaler/rouse/internal/cli/container"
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
