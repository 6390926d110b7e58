package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rouse-scaler/rouse/internal/local/output"
	"github.com/rouse-scaler/rouse/internal/model"
)

// "docker run" and "podman run" are only clients, whose container can outlive them. So Rouse
// labels each container, and asks the engine to be sure that it has gone.
const (
	ownerLabel   = "rouse.owner"   // The machine and the model file.
	processLabel = "rouse.process" // The run of Rouse.
	replicaLabel = "rouse.replica"
)

// engineTimeout bounds a call to an engine, beyond any time that the call is told to wait.
const engineTimeout = 30 * time.Second

var containerID = regexp.MustCompile(`^[0-9a-f]{12,64}$`)

// An engine is Docker or Podman, as one command reaches it.
type engine struct{ client invocation }

// engineOf returns nil for a command that runs no container itself.
func engineOf(c *model.Command, v variables) (*engine, error) {
	call, _ := c.ContainerCall()
	if call.Subcommand != "run" {
		return nil, nil //nolint:nilnil // Most commands have none.
	}
	client, err := v.invocation(c, call.Client)
	return &engine{client}, err
}

// withLabels returns a command's words, and marks any container that it runs as a replica's.
func withLabels(c *model.Command, owner, replica string) []string {
	call, _ := c.ContainerCall()
	if call.Subcommand != "run" {
		return c.Args
	}
	return slices.Insert(slices.Clone(c.Args), call.Rest,
		"--label="+ownerLabel+"="+owner,
		"--label="+processLabel+"="+processID(os.Getpid()),
		"--label="+replicaLabel+"="+replica)
}

// ownerOf tells one model file's containers from those of others that use the same engine.
func ownerOf(modelFile string) string {
	host, _ := os.Hostname() // With none, the path still tells.
	path, _ := filepath.Abs(modelFile)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(host+"\n"+path)))
}

// processID tells a living process from a later one with its pid. Without /proc, it is only the pid.
func processID(pid int) string {
	var stat procfs.ProcStat
	if p, err := procfs.NewProc(pid); err == nil {
		stat, _ = p.Stat()
	}
	if stat.State == "Z" || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return ""
	}
	return fmt.Sprintf("%d-%d", pid, stat.Starttime)
}

// call returns what the client has printed, warnings too.
func (e *engine) call(patience time.Duration, args ...string) (lines []string, err error) {
	in := invocation{slices.Concat(e.client.args, args), e.client.env}
	err = runToEnd(in, time.Now().Add(patience+engineTimeout), func(line string) { lines = append(lines, line) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", args[0], err, output.Cause(lines))
	}
	return lines, nil
}

// find returns the containers that have a label, whether or not they run.
func (e *engine) find(label, value string) (ids []string, err error) {
	lines, err := e.call(0, "ps", "--all", "--quiet", "--filter", "label="+label+"="+value)
	return slices.DeleteFunc(lines, func(line string) bool { return !containerID.MatchString(line) }), err
}

// remove returns nil once a replica has no container. One that runs is killed at the deadline.
func (e *engine) remove(replica string, deadline time.Time) error {
	ids, err := e.find(replicaLabel, replica)
	if len(ids) == 0 {
		return err
	}
	// With --rm, the engine may be quicker than either call. Only what is then left counts.
	if patience := time.Until(deadline); patience > 0 {
		seconds := strconv.Itoa(int(math.Ceil(patience.Seconds())))
		_, _ = e.call(patience, append([]string{"stop", "-t", seconds}, ids...)...)
	}
	failure := e.kill(ids)
	if ids, err = e.find(replicaLabel, replica); len(ids) > 0 {
		return errors.Join(errors.New("the container is still there"), failure)
	}
	return err
}

// kill also removes. Podman's rm would first wait for ten seconds.
func (e *engine) kill(ids []string) error {
	_, _ = e.call(0, append([]string{"kill"}, ids...)...) // It fails for one that has stopped.
	_, err := e.call(0, append([]string{"rm", "--force"}, ids...)...)
	return err
}

// leftovers returns an owner's containers whose Rouse is no longer running.
func (e *engine) leftovers(owner string) ([]string, error) {
	ids, err := e.find(ownerLabel, owner)
	return slices.DeleteFunc(ids, func(id string) bool { return !e.isOrphan(id) }), err
}

var processLine = regexp.MustCompile(`(?m)^(\d+)-\d+$`)

func (e *engine) isOrphan(id string) bool {
	format := fmt.Sprintf("{{index .Config.Labels %q}}", processLabel)
	lines, _ := e.call(0, "container", "inspect", "--format", format, id) // It may have gone meanwhile.
	label := processLine.FindStringSubmatch(strings.Join(lines, "\n"))
	if label == nil {
		return false
	}
	pid, _ := strconv.Atoi(label[1])
	return processID(pid) != label[0]
}
