package sim

import (
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// DefaultCacheTokens is about what a small model has room for on a large GPU.
const DefaultCacheTokens = 1_024_000

// A prefixCache has the blocks of prompts that a pod has used last.
type prefixCache struct {
	blocks      *simplelru.LRU[uint64, struct{}]
	blockTokens int
}

func newPrefixCache(tokens, blockTokens int) *prefixCache {
	blocks, _ := simplelru.NewLRU[uint64, struct{}](max(tokens/blockTokens, 1), nil) // Only a size below 1 fails.
	return &prefixCache{blocks, blockTokens}
}

// use returns how many tokens at the start of a prompt were there, and adds the rest.
func (c *prefixCache) use(p *trace.Prompt) (cached int) {
	found := 0
	for found < len(p.Blocks) && c.blocks.Contains(p.Blocks[found]) {
		found++
	}
	// The end of a prompt goes first, as it is of no use without the start.
	for _, block := range slices.Backward(p.Blocks) {
		c.blocks.Add(block, struct{}{})
	}
	return min(found*c.blockTokens, p.Tokens)
}
