package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/cli/prestop"
)

// The tests of "rouse check" see that each example's hook is on the right port.
func TestEveryCopyOfTheHookIsTheRealOne(t *testing.T) {
	examples, err := filepath.Glob(root + "deploy/examples/*.yaml")
	require.NoError(t, err)
	pages, err := filepath.Glob(root + "docs/*.md")
	require.NoError(t, err)
	var have []string
	for _, path := range append(examples, pages...) {
		text := strings.Join(strings.Fields(read(t, path)), " ")
		copies := 0
		for _, port := range []int{8000, 8080} {
			command := prestop.Command(port)
			copies += strings.Count(text, "preStop: exec: command: - "+command[0]+" - "+command[1]+" - >- "+command[2]+" ")
		}
		assert.Equal(t, strings.Count(text, "preStop: "), copies, path)
		if copies > 0 {
			have = append(have, filepath.Base(path))
		}
	}
	assert.Subset(t, have, []string{"vllm.yaml", "tutorial.md", "models.md"})
}
