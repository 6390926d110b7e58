package usage

import "github.com/rouse-scaler/rouse/internal/model"

// parts adds up an answer that has counts for each choice or each prompt, and none
// for the whole. llama.cpp's are so, and SGLang's batches.
type parts struct {
	count uint64
	sum   model.Tokens
	// inferred means that one choice's counts stand for others, and uneven that those may be of other lengths.
	inferred, uneven bool
}

func (p *parts) add(v values, m marks) {
	tokens, ok := v.tokens()
	if !ok {
		return
	}
	// In an answer that is not streamed, llama.cpp gives every choice, but counts only the first.
	n := uint64(1)
	if m.choices > 1 && v[completionTokens] == v[predictedN] {
		n = uint64(m.choices)
		p.inferred, p.uneven = true, m.uneven
	}
	p.count += n
	p.sum.Input += n * tokens.Input
	p.sum.Output += n * tokens.Output
	p.sum.Cached += n * tokens.Cached
}

// total counts each prompt once, however many choices were asked of it.
func (p *parts) total(choicesEach int) (t model.Tokens, exact bool) {
	each := uint64(max(choicesEach, 1))
	prompts := (p.count + each - 1) / each
	t = model.Tokens{
		Input:  p.sum.Input * prompts / p.count,
		Output: p.sum.Output,
		Cached: p.sum.Cached * prompts / p.count,
	}
	return t, !p.inferred || prompts == 1 && !p.uneven
}
