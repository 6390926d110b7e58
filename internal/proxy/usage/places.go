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

func answerPlaces() *place {
	return objectAt("",
		orMark(errorMark, objectAt("error", countAt("code", errorCode), countAt("http_status_code", errorCode))),
		markAt("type", typeMark),
		markAt("error_type", errorTypeMark),

		// OpenAI and Anthropic
		usageAt(outputTokens),
		listAt("choices", objectAt("",
			markAt("index", indexMark),
			outputAt("delta"),
			markAt("finish_reason", finishMark),
			markAt("text", textMark))),
		orMark(textMark, outputAt("delta")),

		// Ollama has its output under these two keys too.
		orMark(textMark, objectAt("response", usageAt(outputTokens), markAt("error", errorMark))),
		outputAt("message", usageAt(outputAtStart)),
		markAt("thinking", textMark),
		countAt("prompt_eval_count", promptEvalCount),
		countAt("prompt_eval_cached_count", cachedTokens),
		countAt("eval_count", evalCount),

		// llama.cpp
		objectAt("timings",
			countAt("prompt_n", promptN),
			countAt("cache_n", cacheN),
			countAt("predicted_n", predictedN)),
		markAt("stop", stopMark),
		markAt("content", textMark),

		// TGI and Triton
		objectAt("token", markAt("text", textMark)),
		markAt("text_output", textMark),

		// SGLang, whose own API has this in each event.
		orMark(objectMark, objectAt("meta_info",
			countAt("prompt_tokens", promptTokens),
			countAt("completion_tokens", completionTokens),
			countAt("cached_tokens", cachedTokens))),

		// Cohere, as vLLM speaks it
		objectAt("meta", objectAt("billed_units", countAt("input_tokens", totalTokens))),

		// Gemini
		listAt("candidates", objectAt("",
			markAt("index", indexMark),
			objectAt("content", listAt("parts", objectAt("",
				markAt("text", textMark),
				markAt("functionCall", objectMark)))))),
		objectAt("usageMetadata",
			countAt("promptTokenCount", promptTokenCount),
			countAt("cachedContentTokenCount", cachedContentTokenCount),
			countAt("candidatesTokenCount", candidatesTokenCount),
			countAt("thoughtsTokenCount", thoughtsTokenCount)),
	)
}

// outputAt is an object that has a piece of the model's output under any of the usual keys.
func outputAt(key string, more ...*place) *place {
	return objectAt(key, append([]*place{
		markAt("content", textMark),
		markAt("text", textMark),
		markAt("reasoning_content", textMark),
		markAt("reasoning", textMark),
		markAt("thinking", textMark),
		markAt("refusal", textMark),
		markAt("partial_json", textMark),
		markAt("audio", objectMark),
		listAt("tool_calls", objectAt("", markAt("function", objectMark))),
	}, more...)...)
}

// orMark lets the value at an object's place be a mark too.
func orMark(m mark, p *place) *place {
	p.mark = m
	return p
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
