package usage

// A place is where a count or a mark lies in an answer, or a value on the way to one.
// Only these paths from the top are read, so nothing that a model wrote can be.
type place struct {
	key    string
	field  field    // Of a count.
	mark   mark     // Set if the value is no count, and says something of the answer.
	within []*place // Of an object. A list has one, for all its elements.
	isList bool
	parent *place
}

// maxKey is the length of the longest key below.
const maxKey = len("cache_creation_input_tokens")

// An answer is an object, or an array of them.
var (
	object = answerPlaces()
	array  = listAt("", answerPlaces())
)

// The key of each count must have an ending that indexNotable looks for.
func answerPlaces() *place {
	failure := objectAt("error", countAt("code", errorCode), countAt("http_status_code", errorCode))
	failure.mark = errorMark
	return objectAt("",
		failure,
		markAt("type", typeMark),
		markAt("error_type", errorTypeMark),

		// OpenAI and Anthropic
		usageAt(outputTokens),
		objectAt("response", usageAt(outputTokens), markAt("error", errorMark)),
		objectAt("message", usageAt(outputAtStart)),
		listAt("choices", objectAt("", markAt("finish_reason", finishMark))),

		// Ollama
		countAt("prompt_eval_count", promptEvalCount),
		countAt("prompt_eval_cached_count", cachedTokens),
		countAt("eval_count", evalCount),

		// llama.cpp
		objectAt("timings",
			countAt("prompt_n", promptN),
			countAt("cache_n", cacheN),
			countAt("predicted_n", predictedN)),
		markAt("stop", stopMark),

		// SGLang
		objectAt("meta_info",
			countAt("prompt_tokens", promptTokens),
			countAt("completion_tokens", completionTokens),
			countAt("cached_tokens", cachedTokens)),

		// Cohere, as vLLM speaks it
		objectAt("meta", objectAt("billed_units", countAt("input_tokens", totalTokens))),

		// Gemini
		objectAt("usageMetadata",
			countAt("promptTokenCount", promptTokenCount),
			countAt("cachedContentTokenCount", cachedContentTokenCount),
			countAt("candidatesTokenCount", candidatesTokenCount),
			countAt("thoughtsTokenCount", thoughtsTokenCount)),
	)
}

func usageAt(output field) *place {
	return objectAt("usage",
		countAt("prompt_tokens", promptTokens),
		countAt("completion_tokens", completionTokens),
		countAt("total_tokens", totalTokens),
		objectAt("prompt_tokens_details", countAt("cached_tokens", cachedTokens)),
		countAt("input_tokens", inputTokens),
		countAt("output_tokens", output),
		objectAt("input_tokens_details", countAt("cached_tokens", cachedTokens)),
		countAt("cache_read_input_tokens", cacheRead),
		countAt("cache_creation_input_tokens", cacheCreation),
	)
}

func countAt(key string, f field) *place { return &place{key: key, field: f} }

func markAt(key string, m mark) *place { return &place{key: key, mark: m} }

func objectAt(key string, within ...*place) *place {
	p := &place{key: key, within: within}
	for _, child := range within {
		child.parent = p
	}
	return p
}

func listAt(key string, element *place) *place {
	p := objectAt(key, element)
	p.isList = true
	return p
}

// These may be called on a nil place.

func (p *place) isCount() bool  { return p != nil && p.within == nil && p.mark == noMark }
func (p *place) isMark() bool   { return p != nil && p.mark != noMark }
func (p *place) isAnswer() bool { return p == object || p == array.within[0] }

// opensWith reports whether a value that starts with c is the object or list that p describes.
func (p *place) opensWith(c byte) bool {
	return p != nil && p.within != nil && p.isList == (c == '[')
}

// find returns the place of a key in p, or else nil.
func (p *place) find(key []byte) *place {
	if p != nil && !p.isList {
		for _, child := range p.within {
			if child.key == string(key) {
				return child
			}
		}
	}
	return nil
}
