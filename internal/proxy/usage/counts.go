package usage

import "github.com/rouse-scaler/rouse/internal/model"

// A field is one of the counts that servers give.
type field uint8

const (
	// OpenAI's chat, completions and embeddings.
	promptTokens field = iota
	completionTokens
	cachedTokens // Responses and Ollama have it too.
	totalTokens  // All that some rankings give.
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
	// No count, but the HTTP status that an error stands for.
	errorCode

	fields
)

type fieldSet uint32

func (s *fieldSet) add(f field)     { *s |= 1 << f }
func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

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

// values has a count for each field.
type values [fields]count

func (v *values) has(f field) bool { return v[f] != absent }

// only returns the values of some fields.
func (v *values) only(kept fieldSet) (some values) {
	for f := range fields {
		if kept.has(f) {
			some[f] = v[f]
		}
	}
	return some
}

// tokens reads the values in whichever API they are of. ok is false if they are
// of none, or if one that matters is invalid.
func (v *values) tokens() (t model.Tokens, ok bool) {
	ok = true
	sum := func(of ...field) (n uint64) {
		for _, f := range of {
			n += v[f].tokens()
			ok = ok && v[f] != invalid
		}
		return n
	}
	switch {
	case v.has(promptTokens):
		t.Input = sum(promptTokens)
		t.Output = sum(completionTokens)
		t.Cached = sum(cachedTokens)
	case v.has(inputTokens):
		t.Input = sum(inputTokens, cacheRead, cacheCreation)
		t.Cached = max(sum(cachedTokens), sum(cacheRead))
		if v.has(outputTokens) {
			t.Output = sum(outputTokens)
		} else {
			t.Output = sum(outputAtStart)
		}
	case v.has(promptEvalCount), v.has(evalCount): // Ollama leaves out a zero.
		t.Input = sum(promptEvalCount)
		t.Output = sum(evalCount)
		t.Cached = sum(cachedTokens)
	case v.has(promptN):
		t.Input = sum(promptN, cacheN)
		t.Output = sum(predictedN)
		t.Cached = sum(cacheN)
	case v.has(promptTokenCount):
		t.Input = sum(promptTokenCount)
		t.Output = sum(candidatesTokenCount, thoughtsTokenCount)
		t.Cached = sum(cachedContentTokenCount)
	case v.has(totalTokens):
		t.Input = sum(totalTokens)
	default:
		ok = false
	}
	t.Cached = min(t.Cached, t.Input)
	return t, ok
}

// counts are what an answer has said so far.
type counts struct {
	// latest has the last value of each field, as a stream may give running totals.
	latest values
	done   bool // OpenAI's [DONE] has come.
	parts  parts

	begun   bool // A whole record with data has passed.
	failure Failure
	// hasText is set if the record that is being read has output, and interleaved if any has had another choice's.
	hasText, interleaved bool
}

// awaitDone reports whether only a [DONE] can show that the counts are final.
func (c *counts) awaitDone() bool { return c.latest.has(promptTokens) || c.latest.has(promptN) }

// endObject takes in what one of the answer's objects has stated.
func (c *counts) endObject(stated fieldSet, m marks, inArray bool) {
	if m.failed && c.failure == NoFailure {
		c.failure = failureOf(c.latest.only(stated)[errorCode], m.invalid, c.begun)
	}
	c.hasText = c.hasText || m.hasText
	c.interleaved = c.interleaved || m.otherChoice
	ofLlama := stated.has(promptN) && !stated.has(inputTokens)
	ofBatch := inArray && stated.has(promptTokens)
	if (ofLlama || ofBatch) && !m.running {
		c.parts.add(c.latest.only(stated), m)
	}
}

// A Result is what an answer said of its tokens.
type Result struct {
	model.Tokens
	// Found is set if it had counts, and Final if they are those of the whole answer.
	Found, Final bool
}

// Result returns the counts so far. ended says whether the answer was read to
// its end; many clients hang up just before that, at the stream's last event.
func (r *Reader) Result(ended bool) Result {
	c := &r.counts
	if c.parts.count > 0 {
		tokens, exact := c.parts.total(r.choices)
		return Result{Tokens: tokens, Found: true, Final: exact && (ended || c.done)}
	}
	tokens, ok := c.latest.tokens()
	if !ok {
		return Result{}
	}
	return Result{Tokens: tokens, Found: true, Final: c.isFinal(ended)}
}

func (c *counts) isFinal(ended bool) bool {
	switch v := &c.latest; {
	case v.has(promptTokens):
		return ended || c.done
	case v.has(inputTokens):
		return v.has(outputTokens) || ended && !v.has(outputAtStart)
	default:
		return ended || c.done || v.has(evalCount)
	}
}
