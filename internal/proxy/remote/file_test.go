package remote

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFileIsRead(t *testing.T) {
	specs, err := Parse([]byte("\ufeffremotes:\r\n" +
		"  - &a {name: a, url: 'https://a.test/v1/', model: big, apiKey: 123," +
		" namespaces: [lab], maxConcurrency: 2}\r\n" +
		"  - {<<: *a, name: b}\r\n"))
	require.NoError(t, err)
	a := Spec{"a", "big", "https://a.test/v1", "123", []string{"lab"}, 2}
	b := a
	b.Name = "b"
	assert.Equal(t, []Spec{a, b}, specs)
}

func TestMistakeIsNamedWithoutItsSecret(t *testing.T) {
	const start = "remotes:\n- {name: a, model: m, "
	const good = start + "url: 'https://a.test'"
	for text, want := range map[string]string{
		"":                                  "remotes: []",
		"remote: []":                        `the key "remotes"`,
		start + "apiKey: secret}":           "line 2: a remote needs a name, a url and a model",
		start + "url: secret.test/v1}":      "url: want one such as",
		start + "url: 'https://:secret@a'}": "no user",
		start + "url: 'https://a?secret'}":  "no user, query",
		good + ", apiKey:secret}":           "unknown key",
		good + ", apiKey: Bearer secret}":   "the key alone",
		good + ", apiKey: }":                "the key alone",
		good + ", namespaces: []}":          "for all, leave it out",
		good + ", namespaces: lab}":         "want a list",
		good + ", maxConcurrency: 0}":       "1 or more",

		good + "}\n- {name: a, model: n, url: 'http://b'}": "line 3: an earlier remote",
	} {
		_, err := Parse([]byte(text))
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}
