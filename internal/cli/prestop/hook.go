// Package prestop defines the preStop hook that lets a pod finish its requests,
// and finds the workloads that lack it. It does no I/O.
package prestop

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// Delay is how long the hook waits before it first looks. Until they hear that
	// the pod is terminating, activators still send it requests.
	Delay = 2 * time.Second
	// Grace is the terminationGracePeriodSeconds to go with the hook. It is only a
	// limit: a pod stops as soon as its requests have ended.
	Grace = 600
)

// The hook's loop runs while the pod's network has a socket whose local port is the
// one between these two halves, in the state ESTABLISHED (01) or FIN_WAIT1 (04). In
// the latter the server has closed it, but the peer does not yet have all of the answer.
//
// It has no dollar sign, so Kubernetes, envsubst and a here-document all leave it as
// it is. It needs no awk or ss, which small images lack, and writes no file.
const (
	beforePort = `while printf ":%04X [^ ]* 0[14] " `
	afterPort  = ` | grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done`
)

// Script returns the hook's shell script for a pod that serves on port.
func Script(port int) string {
	return fmt.Sprintf("sleep %.0f; %s%d%s", Delay.Seconds(), beforePort, port, afterPort)
}

// Command returns the hook's exec command.
func Command(port int) []string { return []string{"/bin/sh", "-c", Script(port)} }

// A Kind is a sort of preStop hook.
type Kind int

// The kinds.
const (
	None   Kind = iota
	Sleeps      // It does nothing but sleep.
	Drains      // It has the loop of Script.
	Custom      // What it does is not known.
)

// A Hook describes a container's preStop hook.
type Hook struct {
	Kind Kind
	// Sleep is the fixed part of its wait, if that is known.
	Sleep time.Duration
	// Port is the one that a hook of the kind Drains watches.
	Port int
	// Extended is set if a hook of the kind Drains also runs commands of the user's.
	Extended bool
}

var (
	loop      = regexp.MustCompile(regexp.QuoteMeta(beforePort) + `(\d{1,5})` + regexp.QuoteMeta(afterPort))
	onlySleep = regexp.MustCompile(`^(?:(?:/usr)?(?:/bin/)?(?:ba|da|a)?sh -c )?(?:/usr)?(?:/bin/)?sleep (\d+(?:\.\d+)?)([smh]?);? ?$`)
)

// Of describes the hook of a container.
func Of(c *corev1.Container) Hook {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return Hook{}
	}
	switch h := c.Lifecycle.PreStop; {
	case h.Sleep != nil:
		return Hook{Kind: Sleeps, Sleep: time.Duration(h.Sleep.Seconds) * time.Second}
	case h.Exec != nil:
		return ofCommand(strings.Join(strings.Fields(strings.Join(h.Exec.Command, " ")), " "))
	}
	return Hook{Kind: Custom}
}

func ofCommand(command string) Hook {
	if match := loop.FindStringSubmatch(command); match != nil {
		port, _ := strconv.Atoi(match[1])
		sleep, ok := sleepOf(strings.Replace(command, match[0], "", 1))
		return Hook{Kind: Drains, Sleep: sleep, Port: port, Extended: !ok}
	}
	if sleep, ok := sleepOf(command); ok {
		return Hook{Kind: Sleeps, Sleep: sleep}
	}
	return Hook{Kind: Custom}
}

func sleepOf(command string) (time.Duration, bool) {
	match := onlySleep.FindStringSubmatch(command)
	if match == nil {
		return 0, false
	}
	if match[2] == "" {
		match[2] = "s"
	}
	sleep, err := time.ParseDuration(match[1] + match[2])
	return sleep, err == nil
}
