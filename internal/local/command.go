package local

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
)

// vulkanEnv are the variables by which a user shows that Ollama is meant to use Vulkan.
var vulkanEnv = []string{"OLLAMA_VULKAN", "GGML_VK_VISIBLE_DEVICES"}

// variables are what a command's own stand for, in one replica.
type variables struct {
	addr, uniqueName string
	devices          []string
}

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName is fit for a container, and for a Compose project.
func uniqueName(workload string) string {
	const longest = 40
	stem := unfitForName.ReplaceAllString(strings.ToLower(workload), "-")
	return fmt.Sprintf("rouse-%s-%08x", strings.Trim(stem[:min(len(stem), longest)], "-"), rand.Uint32())
}

func (v variables) replacer(c *model.Command) *strings.Replacer {
	_, port, _ := net.SplitHostPort(v.addr)
	var pairs []string
	for variable, value := range map[string]string{
		model.PortVariable:    port,
		model.DevicesVariable: strings.Join(v.devices, ","),
		model.NameVariable:    v.uniqueName,
	} {
		if !c.Shadows(variable) {
			pairs = append(pairs, variable, value)
		}
	}
	return strings.NewReplacer(pairs...)
}

// An invocation is a program that is ready to be started.
type invocation struct{ args, env []string }

// invocation returns that of some words, which are c's Args or others that go with them.
func (v variables) invocation(c *model.Command, words []string) (invocation, error) {
	path, err := file.FindProgram(words[0], c.Env)
	if err != nil {
		return invocation{}, err
	}
	replacer := v.replacer(c)
	args := []string{path}
	for _, word := range words[1:] {
		args = append(args, replacer.Replace(word))
	}

	// Rouse's own variables say where its keys are. Of two values for one name, exec takes the later.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, config.EnvPrefix) })
	for name, value := range c.Env {
		env = append(env, name+"="+replacer.Replace(value))
	}
	if v.devices == nil {
		return invocation{args, env}, nil
	}
	env = append(env, model.DevicesEnv+"="+strings.Join(v.devices, ","))
	if !slices.ContainsFunc(vulkanEnv, func(name string) bool { return c.Env[name] != "" }) {
		env = append(env, "OLLAMA_VULKAN=0") // Or it finds the other cards that way.
	}
	return invocation{args, env}, nil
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
