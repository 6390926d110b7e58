//go:build !linux

package cluster

import "syscall"

// childAttributes exists so that the module compiles everywhere. No cluster
// starts without Linux's network namespaces.
func childAttributes() *syscall.SysProcAttr { return nil }

func ownNetwork() *syscall.SysProcAttr { return nil }
