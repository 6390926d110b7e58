package scaledobject

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimerOfZeroIsNotAnAbsentOne(t *testing.T) {
	assert.Equal(t, DefaultTimers, new(Spec).Timers())
	spec := Spec{PollingInterval: new(2), CooldownPeriod: new(0)}
	assert.Equal(t, Timers{Poll: 2 * time.Second, Stabilization: 5 * time.Minute}, spec.Timers())
}
