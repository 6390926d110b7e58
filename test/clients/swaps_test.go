//go:build long

package clients

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

var swaps = flag.Int("swaps", 300, "between models, in TestSwaps")

// The lock on a file stands for the GPU. A command that finds it taken exits with 99.
const fourServers = `
pools: {main: 1}
x-shared: &shared {pool: main, minStay: 0, maxConcurrency: 1}
x-gpu: &gpu [flock, -n, -E, "99", DIR/gpu]
models:
  - <<: *shared
    model: llama
    command: [*gpu, LLAMA, -m, GGUF, --port, "${PORT}", --offline, --threads, "1", --seed, "EDIT" TYPO]
  - <<: *shared
    model: endless
    command: [*gpu, OLLAMA, serve]
    env: {OLLAMA_HOST: "127.0.0.1:${PORT}", OLLAMA_NO_CLOUD: 1}
  - <<: *shared
    model: vllm
    command: [*gpu, VLLM, serve, WEIGHTS, --served-model-name, vllm, --enforce-eager, --port, "${PORT}"]
    env: {TMPDIR: DIR/} # It leaves sockets and a cache there, even when it stops by itself.
  - <<: *shared
    model: container
    command: CONTAINER --polite EDIT
`

// A swapper has Rouse swap between real servers.
type swapper struct {
	*engine
	rouse served
	logs  string // Of the runs that have ended.
	edits int
	kills int
}

func (s *swapper) edit(typo string) {
	s.edits++
	s.write("models.yaml", strings.NewReplacer(
		"DIR/", s.dir+"/", "EDIT", fmt.Sprint(s.edits), "TYPO", typo, "CONTAINER", s.command("--rm"),
		"OLLAMA,", installed(s.T, "servers/ollama")+",", "LLAMA,", installed(s.T, "servers/llama-server")+",",
		"VLLM", installed(s.T, "servers/vllm"), "WEIGHTS", installed(s.T, "models/vllm"),
		"GGUF", installed(s.T, "models/tiny.gguf"),
	).Replace(fourServers))
}

// during makes a long call, and does something once that has begun. It returns how the call has ended.
func (s *swapper) during(model string, act func()) error {
	to := s.rouse.to(model, 1500)
	stream := to.openAI().Chat.Completions.NewStreaming(s.Context(), to.chatParams())
	require.True(s, stream.Next(), stream.Err())
	act()
	var finish string
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			finish += choice.FinishReason
		}
	}
	if stream.Err() == nil && finish == "" {
		return fmt.Errorf("the answer of %s has no end", model)
	}
	return stream.Err()
}

// kill ends a server that has one request, and more in Rouse's queue. Only the first may fail.
func (s *swapper) kill(model string) {
	var queued sync.WaitGroup
	defer queued.Wait()
	_ = s.during(model, func() {
		for range 3 {
			queued.Go(func() {
				_, err := chatStream(s.rouse.to(model, 2))
				assert.NoError(s, err, model)
			})
		}
		s.rouse.await(func(m status.Model) bool { return m.Name != model || m.Held == 3 || m.InFlight == 0 })
		if s.rouse.model(model).Held < 3 {
			return // The answer was too quick.
		}
		s.kills++
		if model == "container" {
			s.call("kill", s.containers()[0])
		} else {
			assert.NoError(s, syscall.Kill(-s.rouse.lastPid(), syscall.SIGKILL))
		}
	})
}

func (s *swapper) restart(signal syscall.Signal) {
	s.edit("") // A new Rouse knows no last good command.
	err := s.during("container", func() { require.NoError(s, s.rouse.Signal(signal)) })
	assert.Equal(s, signal == syscall.SIGKILL, err != nil, err)
	<-s.rouse.Done()
	s.logs += s.rouse.Log()
	s.rouse = s.serve("models.yaml")
}

func (s *swapper) swapTo(model string, chance *rand.Rand) {
	switch chance.IntN(10) {
	case 0:
		s.kill(model)
	case 1:
		assert.NoError(s, s.during(model, func() { s.edit("") }))
	case 2:
		s.rouse.ask("llama")
		s.edit(", --no-such-flag")
		s.rouse.ask(model)
	default:
		s.rouse.ask(model)
	}
}

func TestSwaps(t *testing.T) {
	s := &swapper{engine: podman(t)}
	ollamaServerIn(t, "endless", s.dir)
	require.NoError(t, os.Mkdir(s.path("scratch"), 0o700))
	s.env = append(s.env, "TMPDIR="+s.path("scratch"))
	s.edit("")
	s.rouse = s.serve("models.yaml")

	chance := rand.New(rand.NewPCG(1, 1))
	quick := []string{"llama", "endless", "container"}
	at := 0
	for i := 1; i <= *swaps && !t.Failed(); i++ {
		at = (at + 1 + chance.IntN(2)) % len(quick)
		if i%20 == 0 { // It takes far longer to load.
			s.swapTo("vllm", chance)
		} else {
			s.swapTo(quick[at], chance)
		}
		switch i {
		case *swaps / 3:
			s.restart(syscall.SIGTERM)
		case *swaps * 2 / 3:
			s.restart(syscall.SIGKILL)
		}
	}
	require.NoError(t, s.rouse.Stop())
	s.checkNothingIsLeft(s.logs + s.rouse.Log())
}

func (s *swapper) checkNothingIsLeft(log string) {
	starts := startedServer.FindAllStringSubmatch(log, -1)
	s.Logf("%d starts, %d kills, %d edits, of which %d were taken back",
		len(starts), s.kills, s.edits, strings.Count(log, `"backToLastGood":true`))
	assert.GreaterOrEqual(s, len(starts), *swaps)
	assert.Zero(s, strings.Count(log, "exit status 99"), "two servers had the GPU")
	assert.Zero(s, strings.Count(log, "DATA RACE"))
	for _, start := range starts {
		assert.NoError(s, noLiveMember(start[1]))
		listener, err := new(net.ListenConfig).Listen(s.Context(), "tcp", start[2])
		require.NoError(s, err)
		_ = listener.Close()
	}
	assert.Empty(s, s.containers())
	files, err := os.ReadDir(s.path("scratch"))
	require.NoError(s, err)
	assert.Empty(s, files)
}
