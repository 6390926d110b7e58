package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

func TestPrefixCacheKeepsTheStartsOfRecentPrompts(t *testing.T) {
	c := newPrefixCache(40, 10)
	use := func(tokens int, blocks ...uint64) int { return c.use(&trace.Prompt{Tokens: tokens, Blocks: blocks}) }
	assert.Zero(t, use(25, 1, 2, 3))
	assert.Equal(t, 25, use(25, 1, 2, 3))
	assert.Equal(t, 10, use(30, 1, 4, 5))
	assert.Equal(t, 20, use(25, 1, 2, 3), "its last block made room")
}

// chats has 40 conversations of 5 turns, a request a second. All start with
// the same 3 blocks of 100 tokens, and each turn adds 2.
func chats(t *testing.T) *trace.Trace {
	var log strings.Builder
	for i := range 200 {
		ids := "0,1,2"
		for block := range 2 * (i/40 + 1) {
			ids += fmt.Sprint(",", 100*(i%40+1)+block)
		}
		fmt.Fprintf(&log, `{"timestamp":%d,"input_length":%d,"output_length":0,"hash_ids":[%s]}`+"\n", 1000*i, 100*(strings.Count(ids, ",")+1), ids)
	}
	tr, err := trace.Read(strings.NewReader(log.String()), trace.Options{TokenTime: trace.TokenTime{Input: 2 * time.Millisecond}})
	require.NoError(t, err)
	return tr
}

func replayChats(t *testing.T, activators int, settings string) ModelOutcome {
	content, err := file.Parse([]byte("models: [{model: a, "+settings+"}]"), model.StandardDefaults)
	require.NoError(t, err)
	result, err := Run(chats(t), Config{Content: content, DirectScale: true, Activators: activators})
	require.NoError(t, err)
	return result.Models[0]
}

func TestAffinityLeavesEachBlockToOnePod(t *testing.T) {
	const three = "minReplicasOnWake: 3, maxReplicas: 3"
	kept := replayChats(t, 2, three+", affinity: prefix")
	assert.Equal(t, 3*300+40*1000, kept.PromptTokens-kept.CachedTokens)
	assert.Len(t, kept.PodRequests, 3)
	assert.NotContains(t, kept.PodRequests, 0)

	spread := replayChats(t, 2, three)
	assert.Equal(t, kept.PromptTokens, spread.PromptTokens)
	assert.Less(t, spread.CachedTokens, kept.CachedTokens*9/10)
}

func TestACachedTokenTakesNoTime(t *testing.T) {
	// The first request takes 1 s and the others 0.4 s. With no cache, most would take over the second between two.
	assert.Zero(t, replayChats(t, 1, "maxReplicas: 1, maxConcurrency: 1").Max.Truncate(time.Millisecond))
}

func TestActivatorsShareAPodsLimit(t *testing.T) {
	calls := steady(2, 0, 100, 4)
	const yaml = "models: [{model: a, maxConcurrency: 4, maxReplicas: 1}]"
	one, two := run(t, yaml, quick, Config{}, calls...).Total, run(t, yaml, quick, Config{Activators: 2}, calls...).Total
	assert.InEpsilon(t, one.Mean, two.Mean, 0.15)
}
