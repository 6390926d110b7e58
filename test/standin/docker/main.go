// Command docker stands in for Docker's client and its engine, as far as their reference describes the calls that
// Rouse makes. A container is a process in a session of its own, and its image is the path of its program.
//
// The engine's state is in the folder that DOCKER_HOST names. Without that folder, the engine is down.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/spf13/pflag"
)

// engineFailed is the status of "docker run" when the fault is not the container's.
const engineFailed = 125

var folder = os.Getenv("DOCKER_HOST")

type container struct {
	ID     string
	Pid    int
	Config struct{ Labels map[string]string }
}

func main() {
	args := os.Args[1:]
	if args[0] == "container" {
		args = args[1:]
	}
	commands := map[string]func(*pflag.FlagSet, []string) error{
		"run": run, "ps": ps, "inspect": inspect, "stop": stop, "kill": kill, "rm": remove,
	}
	flags := pflag.NewFlagSet(args[0], pflag.ExitOnError)
	flags.SetInterspersed(false)
	_, err := os.Stat(folder)
	if err != nil {
		err = errors.New("cannot connect to the Docker daemon")
	} else {
		err = commands[args[0]](flags, args[1:])
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "docker:", err)
		os.Exit(engineFailed)
	}
}

// run passes SIGTERM on. Any other end of the client leaves the container as it is.
func run(flags *pflag.FlagSet, args []string) error {
	labels := flags.StringToStringP("label", "l", nil, "")
	autoRemove := flags.Bool("rm", false, "")
	flags.String("name", "", "")
	flags.StringArrayP("volume", "v", nil, "")
	_ = flags.Parse(args) // It exits on an error.

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	cmd := exec.Command(flags.Arg(0), flags.Args()[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout = struct{ *os.File }{os.Stdout} // Or the container would have the client's own pipe.
	if err := cmd.Start(); err != nil {
		return err
	}
	id := make([]byte, 6)
	_, _ = rand.Read(id)
	c := container{ID: fmt.Sprintf("%x", id), Pid: cmd.Process.Pid}
	c.Config.Labels = *labels
	record, _ := json.Marshal(c)
	if err := os.WriteFile(filepath.Join(folder, c.ID), record, 0o600); err != nil {
		return err
	}
	if *autoRemove {
		defer os.Remove(filepath.Join(folder, c.ID))
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	return cmd.Wait()
}

func load(id string) (c container, err error) {
	record, err := os.ReadFile(filepath.Join(folder, id))
	if err != nil {
		return c, fmt.Errorf("no such container: %s", id)
	}
	err = json.Unmarshal(record, &c)
	return c, err
}

func (c container) running() bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// signal returns once the container has stopped, or at the deadline.
func (c container) signal(s syscall.Signal, patience time.Duration) {
	deadline := time.Now().Add(patience)
	_ = syscall.Kill(c.Pid, s)
	for c.running() && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
}

func ps(flags *pflag.FlagSet, args []string) error {
	all := flags.BoolP("all", "a", false, "")
	flags.BoolP("quiet", "q", false, "")
	filter := flags.StringP("filter", "f", "", "")
	_ = flags.Parse(args)
	label, value, _ := strings.Cut(strings.TrimPrefix(*filter, "label="), "=")
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if c, err := load(entry.Name()); err == nil && c.Config.Labels[label] == value && (*all || c.running()) {
			fmt.Println(c.ID)
		}
	}
	return err
}

// each parses the flags, and acts on the containers that follow them.
func each(flags *pflag.FlagSet, args []string, act func(container) error) error {
	_ = flags.Parse(args)
	var errs []error
	for _, id := range flags.Args() {
		c, err := load(id)
		if err == nil {
			err = act(c)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func inspect(flags *pflag.FlagSet, args []string) error {
	format := flags.StringP("format", "f", "", "")
	return each(flags, args, func(c container) error {
		return template.Must(template.New("").Parse(*format+"\n")).Execute(os.Stdout, c)
	})
}

func stop(flags *pflag.FlagSet, args []string) error {
	seconds := flags.IntP("timeout", "t", 10, "")
	return each(flags, args, func(c container) error {
		c.signal(syscall.SIGTERM, time.Duration(*seconds)*time.Second)
		c.signal(syscall.SIGKILL, time.Minute)
		return nil
	})
}

func kill(flags *pflag.FlagSet, args []string) error {
	return each(flags, args, func(c container) error {
		if !c.running() {
			return fmt.Errorf("container %s is not running", c.ID)
		}
		c.signal(syscall.SIGKILL, time.Minute)
		return nil
	})
}

func remove(flags *pflag.FlagSet, args []string) error {
	force := flags.BoolP("force", "f", false, "")
	return each(flags, args, func(c container) error {
		if c.running() && !*force {
			return fmt.Errorf("container %s is running", c.ID)
		}
		c.signal(syscall.SIGKILL, time.Minute)
		return os.Remove(filepath.Join(folder, c.ID))
	})
}
