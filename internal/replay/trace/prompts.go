package trace

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A Prompt is what a log with hash_ids tells of a request's text.
type Prompt struct {
	// Blocks are its pieces of equal length, but for the last. Each is a hash of the
	// piece and of all before it.
	Blocks []uint64
	Tokens int
	// Conversation stands for the key that an activator would find in the text.
	Conversation uint64
	// TokenTime is what each of its tokens adds to the request's Duration. It is
	// zero if the log states that duration.
	TokenTime time.Duration
}

// prompt adds the row's prompt, if it has one, and returns the request's Prompt.
func (b *builder) prompt(r *row) (int32, error) {
	list := r.values[blocksRole]
	if absent(list) || absent(r.values[inputRole]) {
		return 0, nil
	}
	tokens, err := b.numbers.parse(r.values[inputRole], true)
	if err != nil || tokens < 0 || tokens > math.MaxInt32 {
		return 0, r.valueError(inputRole, errTokens)
	}
	if !strings.HasPrefix(list, "[") || !strings.HasSuffix(list, "]") {
		return 0, r.valueError(blocksRole, errors.New("want a list, such as [0, 1, 2]"))
	}
	p := Prompt{Tokens: int(tokens)}
	if b.timedBy(r) == outputRole {
		p.TokenTime = b.tokenTime.Input
	}
	var block uint64
	for id := range strings.FieldsFuncSeq(list, func(c rune) bool { return strings.ContainsRune("[], \t", c) }) {
		block = xxhash.Sum64(append(binary.LittleEndian.AppendUint64(make([]byte, 0, 64), block), id...))
		p.Blocks = append(p.Blocks, block)
	}
	if p.Blocks == nil {
		return 0, nil
	}
	b.use(r, blocksRole)
	b.prompts = append(b.prompts, p)
	return int32(len(b.prompts)), nil
}

// PromptOf returns nil if the log has no blocks for a request.
func (t *Trace) PromptOf(r Request) *Prompt {
	if r.Prompt == 0 {
		return nil
	}
	return &t.Prompts[r.Prompt-1]
}

// lastBlock tells apart requests that are otherwise alike.
func (t *Trace) lastBlock(r Request) uint64 {
	if p := t.PromptOf(r); p != nil {
		return p.Blocks[len(p.Blocks)-1]
	}
	return 0
}

// blockTokens returns the length of a block. No log states it, but some prompt all but fills its last.
func blockTokens(prompts []Prompt) (tokens int) {
	for _, p := range prompts {
		tokens = max(tokens, 1, (p.Tokens+len(p.Blocks)-1)/len(p.Blocks))
	}
	return tokens
}

// manyOpenings is how many different blocks must follow one that ends a system
// prompt. Within a conversation, only an edit or a retry makes a fork.
const manyOpenings = 4

// nameConversations sets each Conversation. Blocks do not show where a message ends, so
// the block after the system prompt stands for the first user message.
func nameConversations(prompts []Prompt) {
	seen, followers := map[uint64]bool{}, map[uint64]int{}
	longest := map[uint64]int{} // The tokens of the prompts that end just after a block.
	for _, p := range prompts {
		// The last block is seldom whole, and the next turn has another in its place. But
		// turns grow, so a prompt that is no longer than an earlier one is not its next turn.
		forks := len(p.Blocks)
		if forks > 1 {
			if before := p.Blocks[forks-2]; p.Tokens > longest[before] {
				longest[before], forks = p.Tokens, forks-1
			}
		}
		for i := 1; i < forks; i++ {
			if !seen[p.Blocks[i]] {
				seen[p.Blocks[i]] = true
				followers[p.Blocks[i-1]]++
			}
		}
	}
	for n := range prompts {
		p := &prompts[n]
		p.Conversation = p.Blocks[0]
		for i, block := range p.Blocks[1:] {
			if followers[p.Blocks[i]] >= manyOpenings {
				p.Conversation = block
			}
		}
	}
}
