package fakemodel

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// This file imitates vLLM's sleep mode, with its traps.

// SleepMode stands for vLLM's --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1.
type SleepMode struct {
	SleepTime, WakeTime time.Duration
	// Remainder is the share of its Card that the server keeps while it sleeps.
	Remainder float64
	// LacksFlag leaves out --enable-sleep-mode. The routes then work, and free nothing.
	LacksFlag bool
}

// A Card is a GPU that servers share. It also records each way in which they are misused.
type Card struct {
	mu      sync.Mutex
	taken   map[*Server]float64
	misuses []string
}

// Misuses returns what would have gone wrong with real servers. A test should want none.
func (c *Card) Misuses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.misuses)
}

func (s *Server) misused(how string) {
	if c := s.cfg.Card; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.misuses = append(c.misuses, fmt.Sprintf("%s at %s: %s", s.cfg.Model, s.addr, how))
	}
}

// take sets the server's share of its card, and reports whether there was room.
func (s *Server) take(share float64) bool {
	c := s.cfg.Card
	if c == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	total := share
	for other, taken := range c.taken {
		if other != s {
			total += taken
		}
	}
	if total > 1.0001 && share > c.taken[s] {
		return false
	}
	if c.taken == nil {
		c.taken = map[*Server]float64{}
	}
	if c.taken[s] = share; share == 0 {
		delete(c.taken, s)
	}
	return true
}

// A sleeper is the state of a server's engine. The server's mutex guards it.
type sleeper struct {
	// awake is nil while the engine is. Otherwise it is closed when the engine is back.
	awake                chan struct{}
	dead                 bool
	hangSleep, failWakes bool
}

// HangNextSleep makes the next call of /sleep last until the server ends.
func (s *Server) HangNextSleep() { s.count(func() { s.hangSleep = true }) }

// FailWakes makes /wake_up run out of memory, which kills the engine.
func (s *Server) FailWakes() { s.count(func() { s.failWakes = true }) }

// Asleep reports what /is_sleeping would. It is true from the start of a sleep, before
// any memory is free, until the end of a wake.
func (s *Server) Asleep() (asleep bool) {
	s.count(func() { asleep = s.awake != nil })
	return asleep
}

func (s *Server) engineDead() (dead bool) {
	s.count(func() { dead = s.dead })
	return dead
}

func (s *Server) killEngine() {
	s.count(func() { s.dead = true })
	s.abortRequests()
}

func (s *Server) addSleepRoutes(mux *http.ServeMux) {
	mux.HandleFunc("POST /sleep", s.inTurn(s.fallAsleep))
	mux.HandleFunc("POST /wake_up", s.inTurn(s.wakeUp))
	mux.HandleFunc("GET /server_info", func(w http.ResponseWriter, _ *http.Request) {
		model := object{"enable_sleep_mode": !s.cfg.SleepMode.LacksFlag}
		_ = writeJSON(w, http.StatusOK, object{"vllm_config": object{"model_config": model}})
	})
	mux.HandleFunc("GET /is_sleeping", func(w http.ResponseWriter, _ *http.Request) {
		_ = writeJSON(w, http.StatusOK, object{"is_sleeping": s.Asleep()})
	})
}

// inTurn runs calls one by one, and to their end even if the caller leaves.
func (s *Server) inTurn(call func(*http.Request) (ok bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.manage(w, r)
		s.turn <- struct{}{}
		defer func() { <-s.turn }()
		if s.engineDead() || !call(r) {
			writeError(w, http.StatusInternalServerError, "engine_dead", "The engine is dead.")
		}
	}
}

func (s *Server) fallAsleep(r *http.Request) bool {
	if s.Asleep() {
		return true
	}
	if r.URL.Query().Get("level") == "2" {
		s.misused("a sleep of level 2 dropped its weights")
	}
	var open int
	var hang bool
	s.count(func() { s.awake, open, hang, s.hangSleep = make(chan struct{}), s.stats.Open, s.hangSleep, false })
	if open > 0 {
		s.misused("it was put to sleep with requests open")
		s.killEngine()
		return true
	}
	if hang {
		<-s.lifetime.Done()
	}
	if sleep(s.lifetime, s.cfg.SleepMode.SleepTime) != nil {
		return false
	}
	s.count(func() { s.stats.Sleeps++ })
	return s.cfg.SleepMode.LacksFlag || s.take(s.cfg.SleepMode.Remainder)
}

func (s *Server) wakeUp(*http.Request) bool {
	if !s.Asleep() {
		return true
	}
	var fail bool
	if s.count(func() { fail = s.failWakes }); !fail && !s.take(s.cfg.Share) {
		s.misused("it was woken while others had its memory")
		fail = true
	}
	if fail || sleep(s.lifetime, s.cfg.SleepMode.WakeTime) != nil {
		s.killEngine()
		return false
	}
	s.count(func() {
		close(s.awake)
		s.awake = nil
		s.stats.Wakes++
	})
	return true
}

// awaitWake holds a request that came while the engine slept, and tells its client nothing.
func (s *Server) awaitWake(ctx context.Context) error {
	var awake chan struct{}
	if s.count(func() { awake = s.awake }); awake == nil {
		return nil
	}
	s.misused("it was sent work while asleep")
	select {
	case <-awake:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
