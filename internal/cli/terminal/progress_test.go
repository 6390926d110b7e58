package terminal

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBarShowsOnlyOnLongRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := NewBar(Output{Writer: &screen, Size: func() (int, int) { return 80, 24 }})
		bar.Show("Reading", 0.1)
		time.Sleep(barDelay)
		bar.Show("Replaying", 0.5)
		bar.Show("Replaying", 0.6)
		bar.Close()
		time.Sleep(barDelay)
		bar.Show("Replaying", 0.7)
		assert.Equal(t, eraseLine+"Replaying [===============               ]  50%"+eraseLine, screen.String())
	})
}
