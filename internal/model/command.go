package model

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// PortVariable stands, in a Command, for the port that the server must listen on.
const PortVariable = "${PORT}"

// DevicesVariable is the environment variable that gives a server its GPUs.
const DevicesVariable = "CUDA_VISIBLE_DEVICES"

// CommandKeys are the keys of a model file that make up a Command.
var CommandKeys = []string{"command", "env"}

// ErrServeOnly is the error for a key that any other program is given.
var ErrServeOnly = errors.New(`is only for the model file of "rouse serve"; nothing else runs commands`)

// A Command starts one replica of a model server on this machine.
type Command struct {
	Args []string // The program, and then its arguments.
	Env  map[string]string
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
