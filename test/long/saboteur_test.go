//go:build long

package long

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// A saboteur causes faults. Its choices depend on the seed alone.
type saboteur struct {
	rig    *rig.Rig
	in     *rig.Install
	random *rand.Rand
	kills  []kill
}

// A kill took place at some moment between from and to.
type kill struct {
	victim   *rig.Process
	from, to time.Time
}

// respite is time for KEDA and the HPA to act on whatever a fault has caused.
const respite = 4 * time.Second

func (s *saboteur) wreak(t *testing.T, count int) {
	for i := range count {
		processes := s.in.Processes()
		victim := processes[s.random.IntN(len(processes))]
		// Some outages are too short for the others to notice, and some are not.
		outage := time.Duration(5+s.random.IntN(46)) * 100 * time.Millisecond

		name, f := "kill the API server", s.killAPIServer
		switch s.random.IntN(10) {
		case 0, 1, 2:
			name, f = "kill -9 "+victim.Name, s.kill
		case 3, 4, 5:
			name, f = "SIGTERM "+victim.Name, terminate
		case 6, 7, 8:
			name, f = "freeze "+victim.Name, freeze
		}
		t.Logf("%s %2d  %s for %v", time.Now().Format(time.TimeOnly), i+1, name, outage)
		require.NoError(t, suffer(t.Context(), f, victim, outage), name)
	}
}

// A fault breaks something, and returns the way to repair it.
type fault func(context.Context, *rig.Process) (repair func(context.Context) error, _ error)

func suffer(ctx context.Context, f fault, victim *rig.Process, outage time.Duration) error {
	repair, err := f(ctx, victim)
	if err != nil {
		return err
	}
	time.Sleep(outage)
	if err := repair(ctx); err != nil {
		return err
	}
	return rig.Sleep(ctx, respite)
}

func (s *saboteur) kill(_ context.Context, p *rig.Process) (func(context.Context) error, error) {
	from := time.Now()
	p.Kill()
	s.kills = append(s.kills, kill{p, from, time.Now()})
	return p.Start, nil
}

func terminate(ctx context.Context, p *rig.Process) (func(context.Context) error, error) {
	return p.Start, p.Stop(ctx)
}

func freeze(_ context.Context, p *rig.Process) (func(context.Context) error, error) {
	return func(context.Context) error { return p.Thaw() }, p.Freeze()
}

func (s *saboteur) killAPIServer(context.Context, *rig.Process) (func(context.Context) error, error) {
	s.rig.StopAPIServer()
	return s.rig.StartAPIServer, nil
}
