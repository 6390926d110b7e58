package apikey

import (
	"crypto/sha256"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	keys, err := parse("\uFEFF# keys\r\n\r\n  sk#1 \r\nsk-2\ta, b # two teams")
	require.NoError(t, err)
	assert.Equal(t, []key{
		{digest: sha256.Sum256([]byte("sk#1"))},
		{digest: sha256.Sum256([]byte("sk-2")), namespaces: []string{"a", "b"}},
	}, keys)
}

func TestErrorsNameTheLineAndNeverTheKey(t *testing.T) {
	for _, line := range []string{"secret a b", "secret,a", `"secret"`, "secret A", "secret ,", "first", "s\x00e\x00c\x00"} {
		_, err := parse("first\n" + line)
		require.ErrorContains(t, err, "line 2", line)
		assert.NotContains(t, err.Error(), "secret")
	}
}
