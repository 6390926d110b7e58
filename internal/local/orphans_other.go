//go:build !linux

package local

import "context"

// reapOrphans does nothing, as Rouse adopts none here.
func reapOrphans(context.Context) {}
