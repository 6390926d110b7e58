package local_test

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// parking returns a model file in which each name takes 0.8 of a GPU, or 0.1 parked.
func parking(pool string, names ...string) string {
	var text strings.Builder
	text.WriteString("pools: {main: " + pool + "}\nmodels:\n")
	for _, name := range names {
		fmt.Fprintf(&text, "- model: %s\n  command: SERVER %[1]s\n  pool: main\n  park: vllm\n  gpus: 0.8\n  parkedGPUs: 0.1\n  minStay: 0\n  maxReplicas: 1\n", name)
	}
	return text.String()
}

func (m *machine) awaitState(name string, state status.State) {
	m.Helper()
	m.awaitModel(name, func(s status.Model) bool { return s.State == state })
}

func TestParkedServersTakeTurnsOnTheirOwnCards(t *testing.T) {
	m := serve(t, parking("{devices: [0, 1]}", "a", "b", "c", "d"))
	pids, cards := map[string]int{}, map[string]string{}
	for _, name := range strings.Split("abcdacbdbadc", "") {
		got := m.ask(name)
		if pids[name] == 0 {
			pids[name], cards[name] = got.PID, got.env("CUDA_VISIBLE_DEVICES")
		}
		assert.Equal(t, pids[name], got.PID)
		for other, card := range cards {
			if other != name && card == cards[name] {
				assert.Equal(t, status.Parked, m.awaitModel(other, func(status.Model) bool { return true }).State)
			}
		}
	}
}

func TestAParkedServerThatEndsIsReplacedOnlyOnDemand(t *testing.T) {
	models := parking("{devices: [0]}", "a", "b")
	for name, end := range map[string]func(*machine, answer){
		"it crashes":            func(m *machine, a answer) { require.NoError(m, syscall.Kill(a.PID, syscall.SIGKILL)) },
		"its command is edited": func(m *machine, _ answer) { m.setModels(strings.Replace(models, "SERVER a", "SERVER new", 1)) },
		"it is put to sleep":    func(m *machine, _ answer) { m.rouse("sleep", "a") },
		"it leaves the file": func(m *machine, a answer) {
			m.setModels(parking("{devices: [0]}", "b"))
			m.awaitExit(a)
			m.setModels(models)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := serve(t, models)
			a, b := m.ask("a"), m.ask("b")
			end(m, a)
			m.awaitExit(a)
			m.awaitState("a", status.Asleep)
			assert.Equal(t, b.PID, m.ask("b").PID)
			assert.Equal(t, 2, m.logs.FilterMessage("started a server").Len())
			assert.NotEqual(t, a.PID, m.ask("a").PID)
			assert.Equal(t, b.PID, m.ask("b").PID)
		})
	}
}

func TestNoServerIsUnparkedIntoTheRoomOfARemovedModel(t *testing.T) {
	for _, pool := range []string{"1", "{devices: [0]}"} {
		t.Run(pool, func(t *testing.T) {
			m := serve(t, parking(pool, "a", "old"))
			a := m.ask("a")
			old, finish := m.stream("old")
			m.setModels(parking(pool, "a"))
			m.awaitState("old", "")

			next := make(chan answer, 1)
			go func() { next <- m.ask("a") }()
			got := m.awaitModel("a", func(s status.Model) bool { return s.State == status.Queued || s.State == status.Ready })
			assert.Equal(t, status.Queued, got.State)
			finish()
			assert.Equal(t, a.PID, (<-next).PID)
			assert.False(t, exists(old.PID))
		})
	}
}

func TestAnEvictedModelOfSeveralReplicasParksOne(t *testing.T) {
	m := serve(t, `
pools: {main: {devices: [0, 1]}}
models:
  - {model: a, command: "SERVER", pool: main, park: vllm, minStay: 0, minReplicasOnWake: 2, maxReplicas: 2}
  - {model: b, command: "SERVER", pool: main, park: vllm, minStay: 0, gpus: 2, maxReplicas: 1}`)
	first := m.ask("a")
	second := m.askAnother("a", first)
	b := m.ask("b")
	assert.NotEqual(t, exists(first.PID), exists(second.PID))
	m.awaitState("a", status.Parked)

	m.ask("a")
	m.awaitModel("a", func(s status.Model) bool { return s.ReadyReplicas == 2 })
	assert.NotEqual(t, exists(first.PID), exists(second.PID))
	assert.Equal(t, b.PID, m.ask("b").PID)
}

func TestRouseWakeUnparksAndKeepsAwake(t *testing.T) {
	m := serve(t, parking("1", "a", "b")+"  idleTimeout: 10ms")
	b := m.ask("b")
	a := m.ask("a")
	assert.Contains(t, m.rouse("wake", "b", "--for=1h"), "is ready after")
	m.awaitState("a", status.Parked)
	m.awaitState("b", status.Ready)
	assert.True(t, exists(a.PID))
	assert.Equal(t, b.PID, m.ask("b").PID)
}

// awake counts the servers that say so. It is asked of the processes, and not of Rouse.
func (m *machine) awake() (n int) {
	for _, entry := range m.logs.FilterMessage("started a server").All() {
		resp, err := client.Get(fmt.Sprintf("http://%s/is_sleeping", entry.ContextMap()["addr"]))
		if err != nil {
			continue
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if strings.Contains(string(body), "false") {
			n++
		}
	}
	return n
}

func TestParkedServerWakesOnlyIntoFreeRoomWhateverTheEdit(t *testing.T) {
	for name, edited := range map[string]string{
		"the busy model leaves the file": parking("1", "a"),
		"its command is edited":          strings.Replace(parking("1", "a", "b"), "SERVER b", "SERVER new", 1),
		"it leaves the pool":             parking("1", "a") + "- {model: b, command: 'SERVER b'}\n",
		"the pool gets another name":     strings.ReplaceAll(parking("1", "a", "b"), "main", "other"),
	} {
		t.Run(name, func(t *testing.T) {
			m := serve(t, parking("1", "a", "b"))
			m.ask("a")
			_, finish := m.stream("b")
			m.setModels(edited)
			m.await("the reload", func() bool { return m.logs.FilterMessageSnippet("reloaded").Len() > 0 })
			answer := m.askLater("a")
			m.awaitState("a", status.Queued)
			assert.Equal(t, 1, m.awake())
			finish()
			<-answer
			assert.Equal(t, 1, m.awake())
		})
	}
}

func TestRemovedModelGivesWayAtDrainTimeout(t *testing.T) {
	const stays = "pools: {main: 1}\nmodels:\n- {model: a, command: 'SERVER', pool: main}\n"
	m := serve(t, stays+"- {model: old, command: 'SERVER', pool: main, drainTimeout: 10ms}")
	old, _ := m.beginStream("old")
	m.setModels(stays)
	m.awaitState("old", "")
	assert.True(t, exists(old.PID), "no one waits yet")
	m.ask("a")
	assert.False(t, exists(old.PID))
}
