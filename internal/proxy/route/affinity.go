package route

import (
	"bytes"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// sessionHeaders are where agents name their session, best first.
var sessionHeaders = []string{"X-Claude-Code-Session-Id", "X-Session-Affinity", "X-Session-Id", "Session-Id", "Session_id"}

// conversationCalls end the paths whose bodies hold a conversation.
var conversationCalls = []string{
	"/completions", "/completion", "/responses", "/messages", "/api/chat", "/api/generate", ":generateContent", ":streamGenerateContent",
}

// A conversation is the top-level values of a body that tell which one it continues.
type conversation struct {
	cacheKey, metadata span
	system, turns      span
	prompt             span
}

// Affinity returns a hash that is the same for all requests of one session or
// conversation, in every process. It is zero for a request that is of neither.
func (r *Request) Affinity() uint64 {
	for _, name := range sessionHeaders {
		if session := r.http.Header[name]; len(session) > 0 && session[0] != "" {
			return xxhash.Sum64String(session[0])
		}
	}
	if r.http.Method != http.MethodPost || !slices.ContainsFunc(conversationCalls, func(call string) bool { return strings.HasSuffix(r.Path, call) }) {
		return 0
	}
	if !r.searched {
		_, _ = r.search() // The pod is the judge of a body that cannot be read.
	}
	if data, _ := r.body.Whole(); r.conversation != (conversation{}) {
		return r.conversation.hash(data)
	}
	return r.decodedAffinity
}

// noteConversation keeps what Affinity needs. That is only positions, unless they
// are in a decoded copy, which is about to be freed.
func (r *Request) noteConversation(c *content) {
	if c.decoded != nil {
		r.decodedAffinity = c.fields.hash(c.data)
	} else {
		r.conversation = c.fields.conversation
	}
}

func (c *conversation) hash(data []byte) uint64 {
	if key := c.cacheKey.of(data); len(key) > len(`""`) && key[0] == '"' {
		return xxhash.Sum64(key[1 : len(key)-1])
	}
	if session := claudeSession(c.metadata.of(data)); len(session) > 0 {
		return xxhash.Sum64(session)
	}
	var o opening
	o.add(c.system.of(data), 0)
	o.addTurns(c.turns.of(data))
	o.write(promptOpening(c.prompt.of(data)))
	if !o.written {
		return 0
	}
	return 1<<32 | uint64(o.sum)
}

// claudeSession finds the session in Claude Code's metadata.user_id, which is JSON within a string.
func claudeSession(metadata []byte) []byte {
	quote := []byte(`\"`)
	_, rest, _ := bytes.Cut(metadata, []byte(`\"session_id\"`))
	_, rest, _ = bytes.Cut(rest, quote)
	session, _, _ := bytes.Cut(rest, quote)
	return session
}

// castagnoli is the fastest checksum for a long prompt, as processors have an
// instruction for it. Two conversations with one sum merely share a pod.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An opening hashes the system prompt and the first user message, which every
// later turn repeats. It takes only their text, since clients wrap the same
// text differently from one turn to the next.
type opening struct {
	sum     uint32
	written bool
}

func (o *opening) write(text []byte) {
	o.sum = crc32.Update(o.sum, castagnoli, text)
	o.written = o.written || len(text) > 0
}

// addTurns adds a list of messages up to the first of the user's, or the one text that stands for it.
func (o *opening) addTurns(turns []byte) {
	if !at(turns, 0, '[') {
		o.add(turns, 0)
		return
	}
	for i := 0; at(turns, i, '[') || at(turns, i, ','); i = skipSpace(turns, i) {
		var role []byte
		// Gemini lets a user's turn go without a role.
		if i, role = o.add(turns, skipSpace(turns, i+1)); role == nil || string(role) == `"user"` {
			return
		}
	}
}

// billingHeader starts a system text of Claude Code's that changes with each request.
const billingHeader = "x-anthropic-billing-header"

// add adds the strings within the value at i. It returns the index after the
// value, and the value's role if it has one.
func (o *opening) add(data []byte, i int) (end int, role []byte) {
	for depth := 0; i < len(data); {
		switch data[i] {
		case '{', '[':
			depth, i = depth+1, i+1
		case '}', ']':
			depth, i = depth-1, i+1
		case '"':
			quoted := data[i:skipString(data, i)]
			if i = skipSpace(data, i+len(quoted)); !at(data, i, ':') {
				if text := bytes.TrimSuffix(quoted[1:], quoted[:1]); !bytes.HasPrefix(text, []byte(billingHeader)) {
					o.write(text)
				}
				break
			}
			switch string(quoted) {
			case `"role"`, `"type"`, `"cache_control"`, `"id"`, `"status"`:
				start := skipSpace(data, i+1)
				if i = skipValue(data, start); depth == 1 && string(quoted) == `"role"` {
					role = data[start:i]
				}
			}
		default:
			i++
		}
		if depth <= 0 {
			break
		}
	}
	return i, role
}

// answerMarks start the model's turn in the usual chat templates. Go's encoder
// escapes angle brackets, so some stand twice.
var answerMarks = []string{">assistant", `\u003eassistant`, `>model\n`, `\u003emodel\n`, "|assistant|", "[/INST]", "Assistant:", "ASSISTANT:", "### Response"}

// plainOpening is the bytes that stand for a prompt in which no turns can be seen.
const plainOpening = 1 << 10

// promptOpening returns the part of a completion's prompt that stays as it grows.
func promptOpening(prompt []byte) []byte {
	if string(prompt) == "null" {
		return nil
	}
	prompt = bytes.Trim(prompt, `["]`)
	opening := prompt
	for _, mark := range answerMarks {
		opening, _, _ = bytes.Cut(opening, []byte(mark))
	}
	if len(opening) == len(prompt) {
		return prompt[:min(len(prompt), plainOpening)]
	}
	return opening
}
