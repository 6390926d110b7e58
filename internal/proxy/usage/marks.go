package usage

// A mark is a value that tells how an answer, or an event of one, stands.
type mark uint8

const (
	noMark        mark = iota
	errorMark          // An object or a text, if the server has failed.
	typeMark           // "error" in Anthropic's API and the Responses API.
	errorTypeMark      // "validation" if TGI refuses the request.
	finishMark         // Null until a choice has ended, and then the reason.
	stopMark           // False in llama.cpp's own API until it has.
	textMark           // Some of the model's output, unless it is empty.
	objectMark         // An object that comes only with some, such as a tool call.
	indexMark          // Which choice an event is of.
)

// marks are what one JSON object has said besides its counts.
type marks struct {
	failed, invalid bool
	// running means that the counts are totals so far, which later ones replace.
	running bool
	choices int32
	// uneven means that a choice ended short of its limit.
	uneven bool
	// hasText means that it has output, and otherChoice that this is not of the first choice.
	hasText, otherChoice bool
}

// note takes a value's first byte, and the start of its text if it is a string.
func (m *marks) note(kind mark, first byte, text []byte) {
	isText := first == '"'
	switch kind {
	case errorMark:
		m.failed = m.failed || first == '{' || isText && len(text) > 0
	case typeMark:
		m.failed = m.failed || isText && string(text) == "error"
	case errorTypeMark:
		m.invalid = isText && string(text) == "validation"
	case finishMark:
		m.running = m.running || !isText
		m.uneven = m.uneven || isText && string(text) != "length"
	case stopMark:
		m.running = m.running || first == 'f'
	case textMark:
		m.hasText = m.hasText || isText && len(text) > 0
	case objectMark:
		m.hasText = m.hasText || first == '{'
	case indexMark:
		m.otherChoice = m.otherChoice || first >= '1' && first <= '9'
	case noMark:
	}
}
