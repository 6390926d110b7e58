package apikey

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestParse(t *testing.T) {
	keys, _, err := parse("\uFEFF# keys\r\n\r\n  sk#1 \r\nsk-2\ta, b # two teams")
	require.NoError(t, err)
	assert.Equal(t, map[digest]Grant{
		sha256.Sum256([]byte("sk#1")): {nil, "default"},
		sha256.Sum256([]byte("sk-2")): {[]string{"a", "b"}, "default"},
	}, keys.grants)
}

func TestFields(t *testing.T) {
	keys, tenants, err := parse("c2s= tenant=Lab.1\nweight=2 a, b\nk3 a,b\tweight=0.5  tenant=Lab.1 # x=y\nk4 tenant=Lab.1 maxConcurrency=4 weight=0.50\nk5 weight=2")
	require.NoError(t, err)
	assert.Equal(t, map[digest]Grant{
		sha256.Sum256([]byte("c2s=")):     {nil, "Lab.1"},
		sha256.Sum256([]byte("weight=2")): {[]string{"a", "b"}, "default"},
		sha256.Sum256([]byte("k3")):       {[]string{"a", "b"}, "Lab.1"},
		sha256.Sum256([]byte("k4")):       {nil, "Lab.1"},
		sha256.Sum256([]byte("k5")):       {nil, "default"},
	}, keys.grants)
	assert.Equal(t, model.Tenants{"Lab.1": {Weight: 0.5, MaxConcurrency: 4}, "default": {Weight: 2}}, tenants)
}

func TestClassBelongsToTheTenant(t *testing.T) {
	_, tenants, err := parse("k1 tenant=a\nk2 tenant=a class=batch\nk3 tenant=b class=interactive")
	require.NoError(t, err)
	assert.Equal(t, model.Tenants{"a": {Batch: true}, "b": {}}, tenants)

	_, _, err = parse("k1 tenant=a class=interactive\nk2 tenant=a class=batch")
	assert.ErrorContains(t, err, "line 2: class differs from that on line 1")
}

func TestErrorsNameTheLineAndNeverTheKey(t *testing.T) {
	for _, line := range []string{
		"secret a b", "secret,a", `"secret"`, "secret A", "secret ,", "first", "s\x00e\x00c\x00",
		"k secret=", "k tenant=a secret", "k tenant=", "k tenant=secret!", "k tenant=a tenant=a", "k tenant = a", "k a,tenant=b", "k tenant=a,weight=2",
		"k tenant=a weight=secret", "k tenant=a weight=0", "k tenant=a weight=-1", "k tenant=a weight=NaN", "k tenant=a weight=Inf", "k tenant=a Weight=2",
		"k tenant=a maxConcurrency=0", "k tenant=a maxConcurrency=1.5", "k tenant=a maxConcurrency=secret",
		"k tenant=a class=secret", "k tenant=a class=", "secret class=batch",
		"tenant=secret weight=2", "secret weight=3", "secret tenant=default maxConcurrency=3",
	} {
		_, _, err := parse("first weight=2 maxConcurrency=2\n" + line)
		require.ErrorContains(t, err, "line 2", line)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, keys := range []int{10, 100_000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			var text strings.Builder
			for i := range keys {
				fmt.Fprintf(&text, "sk-%d\n", i)
			}
			file, _, err := parse(text.String())
			require.NoError(b, err)
			var ring Ring
			ring.file.Store(file)
			for b.Loop() {
				if _, ok := ring.Check(http.Header{"X-Api-Key": {"sk-7"}}); !ok {
					b.Fatal("the key is refused")
				}
			}
		})
	}
}
