package usage

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecordThatDiffersOnlyInItsTextIsNotParsed(t *testing.T) {
	r := NewReader(Events, 1)
	r.Feed([]byte(events(chunk)))
	assert.True(t, r.pattern.matches([]byte(events(strings.Replace(chunk, " word", "a longer one", 1)))))
}

// A stream that comes byte by byte has no patterns.
func TestPatternsChangeNothing(t *testing.T) {
	changes := [][2]string{
		{" word", " word"}, {" word", "a"}, {" word", "another"}, {" word", ""},
		{" word", `\"`}, {" word", `a\\`}, {" word", `a\`}, {" word", "a\n\ndata: b"},
		{" word", `"},"x":{"y":"`}, {" word", `a"}}],` + chatUsage + `,"x":[{"y":{"z":"`},
		{`"index":0`, `"index":1`}, {`"usage":null`, chatUsage}, {`"usage":null`, `"error":"ab"`},
		{`"usage":null`, `"timings":{"prompt_n":4,"predicted_n":7}`}, {`"content"`, `"comment"`}, {chunk, "[DONE]"},
	}
	chance := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		byRecord := NewReader(Events, 1)
		var stream string
		for range 3 {
			change := changes[chance.IntN(len(changes))]
			record := events(strings.Replace(chunk, change[0], change[1], 1))
			for range 1 + chance.IntN(2) {
				byRecord.Feed([]byte(record))
				stream += record
			}
		}
		byByte := read(Events, []byte(stream), 1, 1)
		require.Equal(t, byByte.counts, byRecord.counts, stream)
		require.Equal(t, byByte.Steps(), byRecord.Steps(), stream)
	}
}
