package local

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
)

// expand returns a replica's arguments and environment. Rouse's own variables
// are left out of the inherited ones, as they say where its keys are.
func expand(c *model.Command, addr string, devices, inherited []string) (args, env []string) {
	_, port, _ := net.SplitHostPort(addr)
	for _, arg := range c.Args {
		args = append(args, strings.ReplaceAll(arg, model.PortVariable, port))
	}
	// Of two values for one name, exec takes the later.
	env = slices.DeleteFunc(append([]string{}, inherited...), func(pair string) bool { return strings.HasPrefix(pair, config.EnvPrefix) })
	for name, value := range c.Env {
		env = append(env, name+"="+strings.ReplaceAll(value, model.PortVariable, port))
	}
	if devices != nil {
		env = append(env, model.DevicesVariable+"="+strings.Join(devices, ","))
	}
	return args, env
}

// A server may load for minutes before it binds its port. So ports are taken from below
// those that the kernel hands to other programs, and below Kubernetes' node ports.
const (
	firstPort = 20000
	portCount = 10000
)

// freeAddr returns a port on loopback that nothing listens on, and that no replica has been given.
func (s *Supervisor) freeAddr() (string, error) {
	forking.Lock()
	defer forking.Unlock()
	var lastErr error
	for _, offset := range rand.Perm(portCount) {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+offset))
		if s.replicaAt(addr) != nil {
			continue
		}
		l, err := net.Listen("tcp", addr)
		if err == nil {
			return addr, l.Close()
		}
		lastErr = err
	}
	return "", fmt.Errorf("no free port: %w", lastErr)
}
