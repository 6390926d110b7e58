//go:build e2e

package e2e

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// upgrade replaces some processes one by one, as a rollout does.
func (f fixture) upgrade(processes []*rig.Process) {
	f.t.Helper()
	version := func(p *rig.Process) string {
		status, err := p.Status(f.t.Context())
		require.NoError(f.t, err)
		return status.Version
	}
	for _, p := range processes {
		require.Equal(f.t, rig.LatestRelease, version(p))
		require.NoError(f.t, p.Upgrade(f.t.Context()))
		require.NoError(f.t, f.AwaitReports(f.t.Context()))
		require.NotEqual(f.t, rig.LatestRelease, version(p))
	}
}

func TestOldActivatorsWithNewScalers(t *testing.T) {
	t.Parallel()
	rig.ReleaseTree(t)
	testMixed(t, func(f fixture) []*rig.Process { return f.Scalers })
}

func TestNewActivatorsWithOldScalers(t *testing.T) {
	t.Parallel()
	rig.ReleaseTree(t)
	testMixed(t, func(f fixture) []*rig.Process { return f.Activators })
}

// testMixed uses both directions of the report protocol: demand goes up, and a
// pool's drain comes down.
func testMixed(t *testing.T, upgraded func(fixture) []*rig.Process) {
	p := installPoolWith(t, rig.Config{Version: rig.LatestRelease, Scalers: 1, Args: []string{"--pool=main=1"}})
	p.upgrade(upgraded(p.fixture))
	p.deploy("a", "b")
	require.NoError(t, p.Deploy(t.Context(), rig.Model{Name: "llama", Settings: rig.Fields{"window": "5s", "capacityRPS": 2, "maxReplicas": 3}}))

	// One activator's half of this load would call for two replicas.
	history, stop := p.watch("llama"), p.load("llama", 7)
	p.reach(history, 3)
	require.NoError(t, stop().Err())
	p.reach(history, 0)

	p.chat("a")
	stop = p.Load(t.Context(), rig.Request{Model: "a", Tokens: int(time.Second / rig.TokenInterval)}, 2)
	p.chat("b")
	require.NoError(t, stop().Err())
	assert.Equal(t, []string{"a", "b", "a"}, p.loads())
	assert.Zero(t, shared.Stats(p.Namespace, "a").Cancelled)
}

func TestRollingUpgradeKeepsResidents(t *testing.T) {
	t.Parallel()
	rig.ReleaseTree(t)
	p := installPoolWith(t, rig.Config{Version: rig.LatestRelease, Args: []string{"--pool=main=2", "--max-replicas=1"}})
	p.gpu.Add(1)
	p.deploy("idle", "busy", "asleep")
	idle, busy, asleep := p.watch("idle"), p.watch("busy"), p.watch("asleep")
	p.chat("idle")
	p.chat("busy")
	// With its window empty, nothing but the pool keeps the model up.
	p.awaitMetric(p.Scalers, "idle", "rouse_request_rate", 0)
	stop := p.load("busy", 4)
	p.leader()
	series := func() (names []string) {
		for _, process := range p.Processes() {
			for _, model := range []string{"", "busy"} {
				names = slices.AppendSeq(names, maps.Keys(p.metrics(t, process, model)))
			}
		}
		return slices.DeleteFunc(names, func(name string) bool { return !ours.MatchString(name) })
	}
	released := series()

	for i := range p.Scalers {
		p.upgrade([]*rig.Process{p.Scalers[i], p.Activators[i]})
		p.leader() // Old and new compete for one Lease.
	}
	letKEDAAct()
	assert.Equal(t, []int{0, 1}, idle.Sizes())
	assert.Equal(t, []int{0, 1}, busy.Sizes())
	assert.Equal(t, []int{0}, asleep.Sizes())
	assert.Subset(t, series(), released)

	t.Log("the idle one still gives way")
	p.chat("asleep")
	require.NoError(t, stop().Err())
	assert.Equal(t, []int{0, 1, 0}, idle.Sizes())
	assert.Equal(t, []string{"idle", "busy", "asleep"}, p.loads())
}

var ours = regexp.MustCompile(`^(rouse|vllm)`)

func TestReleasedFlagsRemain(t *testing.T) {
	flag := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	t.Parallel()
	rig.ReleaseTree(t)
	flagsOf := func(program string, args []string) (flags []string) {
		help, err := exec.CommandContext(t.Context(), program, append(args, "--help")...).Output()
		require.NoError(t, err)
		for _, match := range flag.FindAllStringSubmatch(string(help), -1) {
			flags = append(flags, match[1])
		}
		require.NotEmpty(t, flags)
		return flags
	}
	for _, command := range [][]string{
		{"activator"}, {"scaler"}, {"rouse", "status"}, {"rouse", "init"}, {"rouse", "check"},
		{"rouse", "replay"}, {"rouse", "demo"}, {"rouse", "serve"}, {"rouse", "wake"}, {"rouse", "sleep"},
	} {
		released := filepath.Join(rig.ReleaseTree(t), "bin", command[0])
		assert.Subset(t, flagsOf(shared.Program(command[0]), command[1:]), flagsOf(released, command[1:]), command)
	}
}
