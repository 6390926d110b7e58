package usage

// A place is where a count lies in an answer, or an object on the way to one.
// Only these paths from the top are read, so nothing that a model wrote can be.
type place struct {
	key    string
	field  field    // Of a count.
	within []*place // Of an object.
	parent *place
}

// maxKey is the length of the longest key below.
const maxKey = len("cache_creation_input_tokens")

// The key of each count must have an ending that indexCountKey looks for.
var (
	object = objectAt("",
		usageAt(outputTokens),
		objectAt("response", usageAt(outputTokens)),
		objectAt("message", usageAt(outputAtStart)),
		countAt("prompt_eval_count", promptEvalCount),
		countAt("eval_count", evalCount),
		objectAt("timings", countAt("prompt_n", promptN), countAt("cache_n", cacheN), countAt("predicted_n", predictedN)),
		geminiUsage(),
	)
	// Only Gemini's arrays are one answer. Those of llama.cpp have one for each prompt.
	element = objectAt("", geminiUsage())
	array   = objectAt("", element)
)

func usageAt(output field) *place {
	return objectAt("usage",
		countAt("prompt_tokens", promptTokens),
		countAt("completion_tokens", completionTokens),
		objectAt("prompt_tokens_details", countAt("cached_tokens", cachedTokens)),
		countAt("input_tokens", inputTokens),
		countAt("output_tokens", output),
		objectAt("input_tokens_details", countAt("cached_tokens", cachedTokens)),
		countAt("cache_read_input_tokens", cacheRead),
		countAt("cache_creation_input_tokens", cacheCreation),
	)
}

func geminiUsage() *place {
	return objectAt("usageMetadata",
		countAt("promptTokenCount", promptTokenCount),
		countAt("cachedContentTokenCount", cachedContentTokenCount),
		countAt("candidatesTokenCount", candidatesTokenCount),
		countAt("thoughtsTokenCount", thoughtsTokenCount),
	)
}

func countAt(key string, f field) *place { return &place{key: key, field: f} }

func objectAt(key string, within ...*place) *place {
	p := &place{key: key, within: within}
	for _, child := range within {
		child.parent = p
	}
	return p
}

// find returns the place of a key in p, which may be nil, or else nil.
func (p *place) find(key []byte) *place {
	if p != nil {
		for _, child := range p.within {
			if child.key == string(key) {
				return child
			}
		}
	}
	return nil
}
