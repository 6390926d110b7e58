package usage

import "github.com/rouse-scaler/rouse/internal/model"

// A field is one of the counts that servers give.
type field uint8

const (
	// OpenAI's chat, completions and embeddings.
	promptTokens field = iota
	completionTokens
	cachedTokens // Responses has it too.
	// Responses and Anthropic.
	inputTokens
	outputTokens
	outputAtStart // Of Anthropic's message_start.
	cacheRead
	cacheCreation
	// Ollama.
	promptEvalCount
	evalCount
	// llama.cpp's timings.
	promptN
	cacheN
	predictedN
	// Gemini.
	promptTokenCount
	cachedContentTokenCount
	candidatesTokenCount
	thoughtsTokenCount

	fields
)

// A count is a number of tokens plus one, so that the zero value is absent.
type count int32

const (
	absent count = 0
	// invalid is anything but null or a whole number from 0 to maxCount, written in digits.
	invalid count = -1

	maxCount = 999_999_999
)

// append returns the count that has one more character.
func (c count) append(char byte) count {
	if c == invalid || char < '0' || char > '9' || c.tokens() > maxCount/10 {
		return invalid
	}
	return count(c.tokens()*10) + count(char-'0') + 1
}

func (c count) tokens() uint64 { return uint64(max(c, 1) - 1) }

// counts has the last value of each field, as a stream may give running totals.
type counts struct {
	of   [fields]count
	done bool // OpenAI's [DONE] has come.
}

// awaitDone reports whether only a [DONE] can show that the counts are final.
func (c *counts) awaitDone() bool { return c.of[promptTokens]|c.of[promptN] != absent }

// A Result is what an answer said of its tokens.
type Result struct {
	model.Tokens
	// Found is set if it had counts, and Final if they are those of the whole answer.
	Found, Final bool
}

// Result returns the counts so far. ended says whether the answer was read to
// its end; many clients hang up just before that, at the stream's last event.
func (r *Reader) Result(ended bool) Result { return r.counts.result(ended) }

func (c *counts) result(ended bool) Result {
	valid := true
	sum := func(of ...field) (n uint64) {
		for _, f := range of {
			n, valid = n+c.of[f].tokens(), valid && c.of[f] != invalid
		}
		return n
	}
	has := func(f field) bool { return c.of[f] != absent }

	var t model.Tokens
	final := ended || c.done
	switch {
	case has(promptTokens):
		t = model.Tokens{Input: sum(promptTokens), Output: sum(completionTokens), Cached: sum(cachedTokens)}
	case has(inputTokens):
		output := outputTokens
		if !has(outputTokens) {
			output = outputAtStart
		}
		t = model.Tokens{Input: sum(inputTokens, cacheRead, cacheCreation), Output: sum(output), Cached: max(sum(cachedTokens), sum(cacheRead))}
		final = has(outputTokens) || ended && !has(outputAtStart)
	case has(promptEvalCount) || has(evalCount): // Ollama leaves out a zero.
		t = model.Tokens{Input: sum(promptEvalCount), Output: sum(evalCount)}
		final = ended || has(evalCount)
	case has(promptN):
		t = model.Tokens{Input: sum(promptN, cacheN), Output: sum(predictedN), Cached: sum(cacheN)}
	case has(promptTokenCount):
		t = model.Tokens{Input: sum(promptTokenCount), Output: sum(candidatesTokenCount, thoughtsTokenCount), Cached: sum(cachedContentTokenCount)}
	default:
		valid = false
	}
	if !valid {
		return Result{}
	}
	t.Cached = min(t.Cached, t.Input)
	return Result{t, true, final}
}
