package local

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAChildThatIgnoresSIGTERMIsKilled(t *testing.T) {
	lines := make(chan string, 1)
	out := newOutput("m", func(_, line string) { lines <- line })
	p, err := startProcess([]string{"sh", "-c", `sh -c 'trap "" TERM; echo $$; exec sleep 1000' &`}, nil, out)
	require.NoError(t, err)
	child, err := strconv.Atoi(<-lines)
	require.NoError(t, err)
	<-p.running.Done()
	assert.False(t, groupGone(p.pid))

	p.terminate(0)
	p.wait()
	assert.ErrorIs(t, syscall.Kill(child, 0), syscall.ESRCH)
}
