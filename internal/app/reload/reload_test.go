package reload

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestFollowsEditsSwapsAndDeletions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
		write(path, "one")
		loads := make(chan string, 10)
		w, err := Load(func() error {
			data, err := os.ReadFile(path)
			if err == nil {
				loads <- string(data)
			}
			return err
		}, path)
		require.NoError(t, err)
		assert.Equal(t, "one", <-loads)
		core, logs := observer.New(zap.ErrorLevel)
		go w.Run(t.Context(), zap.New(core))

		write(path, "half")
		time.Sleep(interval * 3 / 2)
		write(path, "half and whole")
		assert.Equal(t, "half and whole", <-loads)

		require.NoError(t, os.Remove(path))
		time.Sleep(time.Minute)
		assert.Equal(t, 1, logs.Len(), "one failure is logged once")

		write(filepath.Join(dir, "target"), "linked")
		require.NoError(t, os.Symlink("target", path))
		assert.Equal(t, "linked", <-loads)
		time.Sleep(time.Minute)
		assert.Empty(t, loads)
	})
}
