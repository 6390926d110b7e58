package model

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// These stand, in a Command, for what differs between replicas.
const (
	PortVariable    = "${PORT}"    // The port that the server must listen on.
	DevicesVariable = "${DEVICES}" // Its GPUs, with commas between.
	NameVariable    = "${NAME}"    // A name that no other has, and that is fit for a container.
)

// DefaultStopTimeout is Kubernetes' grace period too.
const DefaultStopTimeout = 30 * time.Second

// DevicesEnv is the environment variable that gives a server its GPUs.
const DevicesEnv = "CUDA_VISIBLE_DEVICES"

// CommandKeys are the keys of a model file that make up a Command.
var CommandKeys = []string{"command", "env", "stopCommand", "stopTimeout"}

// ErrServeOnly is the error for a key that any other program is given.
var ErrServeOnly = errors.New(`is only for the model file of "rouse serve"; nothing else runs commands`)

// A Command starts one replica of a model server on this machine.
type Command struct {
	Args []string // The program, and then its arguments.
	Env  map[string]string

	// Stop, if set, is run before any signal. The replica is killed StopTimeout after that has begun.
	Stop        []string
	StopTimeout time.Duration
}

// Uses reports whether one of Rouse's variables stands anywhere in what starts the server.
func (c *Command) Uses(variable string) bool {
	has := func(text string) bool { return strings.Contains(text, variable) }
	return !c.Shadows(variable) && slices.ContainsFunc(slices.AppendSeq(slices.Clone(c.Args), maps.Values(c.Env)), has)
}

// Shadows reports whether Env has a variable of that name, which is then left for a shell to expand.
func (c *Command) Shadows(variable string) bool {
	own, set := c.Env[strings.Trim(variable, "${}")]
	return set && variable != PortVariable && !strings.Contains(own, variable)
}

// Revision returns a short text that differs between commands. It tells nothing of their secrets.
func (c *Command) Revision() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", c.Args, c.Env))
	return hex.EncodeToString(sum[:4])
}

// Equal reports whether two commands would start the same server.
func (c *Command) Equal(o *Command) bool {
	return slices.Equal(c.Args, o.Args) && maps.Equal(c.Env, o.Env)
}
