package local

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/local/output"
)

func TestAChildThatIgnoresSIGTERMIsKilled(t *testing.T) {
	lines := make(chan string, 1)
	script := `sh -c 'trap "" TERM; echo $$; exec sleep 1000' &`
	out := output.NewWriter(func(line string) { lines <- line })
	p, err := startProcess(invocation{args: []string{"sh", "-c", script}}, out)
	require.NoError(t, err)
	child, err := strconv.Atoi(<-lines)
	require.NoError(t, err)
	<-p.running.Done()
	assert.False(t, groupGone(p.pid))

	assert.True(t, p.end(time.Now()))
	assert.ErrorIs(t, syscall.Kill(child, 0), syscall.ESRCH)
}
