package trace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const blocksHeader = "timestamp,input_length,output_length,hash_ids\n"

func TestConversationsStartAfterTheirSystemPrompt(t *testing.T) {
	log := blocksHeader
	for i := range manyOpenings {
		// The first turn's last block is not whole, so the second has another.
		log += fmt.Sprintf("%d,63,1,\"[0, 1, 1%[1]d, 2%[1]d]\"\n100%[1]d,70,1,\"[0, 1, 1%[1]d, 3%[1]d, 4%[1]d]\"\n", i)
	}
	tr, err := Read(strings.NewReader(log+"9000,5,1,\n"), Options{})
	require.NoError(t, err)
	assert.Equal(t, 16, tr.BlockTokens)
	conversations := map[uint64]bool{}
	for i, r := range tr.Requests[:manyOpenings] {
		conversations[tr.PromptOf(r).Conversation] = true
		assert.Equal(t, tr.PromptOf(r).Conversation, tr.PromptOf(tr.Requests[manyOpenings+i]).Conversation)
	}
	assert.Len(t, conversations, manyOpenings)
	assert.Nil(t, tr.PromptOf(tr.Requests[2*manyOpenings]))
}

func TestShortQuestionsAreNotOneConversation(t *testing.T) {
	conversations := func(tokens func(i int) int) int {
		log := blocksHeader
		for i := range 30 {
			log += fmt.Sprintf("%d,%d,1,[0 1 1%d]\n", i*1000, tokens(i), i)
		}
		tr, err := Read(strings.NewReader(log), Options{})
		require.NoError(t, err)
		found := map[uint64]bool{}
		for _, p := range tr.Prompts {
			found[p.Conversation] = true
		}
		return len(found)
	}
	assert.Equal(t, 30, conversations(func(i int) int { return 1100 + i%7 }))
	assert.Equal(t, 1, conversations(func(i int) int { return 1100 + i }), "the short turns of one")
}

func TestABlockCountsOnlyAfterTheSameBlocks(t *testing.T) {
	tr, err := Read(strings.NewReader(blocksHeader+"0,9,1,[1 5]\n1000,9,1,[2 5]\n"), Options{})
	require.NoError(t, err)
	assert.NotEqual(t, tr.Prompts[0].Blocks[1], tr.Prompts[1].Blocks[1])
}

func TestBlocksThatAreNoListAreRefused(t *testing.T) {
	_, err := Read(strings.NewReader(blocksHeader+"0,9,1,7\n"), Options{})
	assert.ErrorContains(t, err, `line 2: hash_ids: "7": want a list`)
}
