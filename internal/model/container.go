package model

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A ContainerCall is a command that calls Docker or Podman.
type ContainerCall struct {
	// Client is the words before the subcommand, such as "sudo docker --context gpu".
	Client []string
	// Subcommand is such as "run", and Rest is the index of the word that follows it.
	Subcommand string
	Rest       int
	// Detaches is set if it would return while its container runs on.
	Detaches bool
}

var (
	containerClients = []string{"docker", "podman"}
	// subcommands are those that can start a server.
	subcommands = []string{"run", "start", "exec", "compose", "model"}
	// keptWrappers decide which engine a client reaches. Others, such as nice, are of no use for further calls.
	keptWrappers = []string{"sudo", "doas", "env", "ssh"}
	// runSwitches are the long flags of "run" that take no value, in either client.
	runSwitches = strings.Fields(`disable-content-trust env-host help http-proxy init no-healthcheck no-hostname
		no-hosts oom-kill-disable passwd privileged read-only read-only-tmpfs replace rm rmi rootfs sig-proxy
		tls-verify unsetenv-all use-api-socket`)
)

// ContainerCall returns what the command asks of a container engine. ok is false if it calls none itself.
func (c *Command) ContainerCall() (call ContainerCall, ok bool) {
	isClient := func(word string) bool { return slices.Contains(containerClients, filepath.Base(word)) }
	first := slices.IndexFunc(c.Args, isClient)
	if first < 0 {
		return call, false
	}
	at := slices.IndexFunc(c.Args[first:], func(word string) bool { return slices.Contains(subcommands, word) })
	if at < 0 {
		return call, false
	}
	at += first
	isKept := func(word string) bool { return slices.Contains(keptWrappers, filepath.Base(word)) }
	if wrapper := slices.IndexFunc(c.Args[:first], isKept); wrapper >= 0 {
		first = wrapper
	}
	call = ContainerCall{Client: c.Args[first:at:at], Subcommand: c.Args[at], Rest: at + 1}
	if c.Args[at-1] == "container" {
		call.Client = c.Args[first : at-1 : at-1]
	}
	call.Detaches = detaches(call.Subcommand, c.Args[call.Rest:])
	return call, true
}

func detaches(subcommand string, args []string) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	switch subcommand {
	case "run", "exec":
		return runDetaches(args)
	case "start":
		return !has("-a", "--attach", "-ai", "-ia")
	case "compose":
		if at := slices.IndexFunc(args, func(arg string) bool { return arg == "run" || arg == "exec" }); at >= 0 {
			return runDetaches(args[at+1:])
		}
		return has("up") && has("-d", "--detach", "--wait")
	}
	return false
}

// runDetaches reads only the flags before the image, since those after it are the server's.
func runDetaches(args []string) bool {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true // They are taken to have a value.
	detach := flags.BoolP("detach", "d", false, "")
	for short, name := range map[string]string{"i": "interactive", "t": "tty", "P": "publish-all", "q": "quiet"} {
		flags.BoolP(name, short, false, "")
	}
	for _, name := range runSwitches {
		flags.Bool(name, false, "")
	}
	for short := range strings.SplitSeq("acehlmpuvw", "") {
		flags.StringP(short, short, "", "")
	}
	_ = flags.Parse(args) // The client is the judge of its flags.
	return *detach
}
