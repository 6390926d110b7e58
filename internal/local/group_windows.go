package local

import (
	"errors"
	"os/exec"
	"syscall"
)

// Windows has no process groups. This file lets the other commands build there.

func startGroup(*exec.Cmd) error { return errors.New("commands run only on Linux and macOS") }

func tether(int) (release func(), err error) { return func() {}, nil }
func signalGroup(int, syscall.Signal)        {}
func groupGone(int) bool                     { return true }
