//go:build long

package soak

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A shape is how a request names its model.
type shape string

const (
	modelFirst shape = "JSON, model first"
	modelLast  shape = "JSON, model last"
	gzipped    shape = "gzip"
	form       shape = "multipart"
	inPath     shape = "named in the path"
)

var shapes = []shape{modelFirst, modelLast, gzipped, form, inPath}

// A departure is when a client leaves.
type departure string

const (
	stays        departure = "stayed"
	inUpload     departure = "left in the upload"
	inHold       departure = "left just after it"
	inHeaderWait departure = "left before the headers"
	inStream     departure = "left in the stream"
)

var departures = []departure{inUpload, inHold, inHeaderWait, inStream}

// A plan is what client and pod are to do for one request.
type plan struct {
	id        int
	shape     shape
	large     bool
	chunked   bool
	events    int // In the answer's stream; zero for an answer in one piece.
	departure departure
}

// A request is a plan with its bytes.
type request struct {
	plan
	model  string
	uri    string
	header http.Header
	body   []byte

	cutAt    int           // For inUpload: how much of the body is sent.
	patience time.Duration // For inHold: how long the client then waits.
}

func newRequest(seed uint64, id int, model string) *request {
	random := rand.New(rand.NewPCG(seed, uint64(id)))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	r := &request{
		plan:   plan{id: id, shape: shapes[random.IntN(len(shapes))], large: oneIn(50), chunked: oneIn(4), departure: stays},
		model:  model,
		uri:    "/v1/chat/completions",
		header: http.Header{"Content-Type": {"application/json"}, idHeader: {strconv.Itoa(id)}},
	}
	if oneIn(10) {
		r.departure = departures[random.IntN(len(departures))]
	}
	if oneIn(2) || r.departure == inStream {
		r.events = 2 + random.IntN(6)
	}
	size := random.IntN(2 << 10)
	if r.large {
		size = int(math.Exp2(15 + 6*random.Float64())) // From 32 KiB to 2 MiB.
	}
	r.encode(prose[random.IntN(len(prose)-size):][:size])
	r.cutAt, r.patience = random.IntN(len(r.body)), time.Duration(random.Int64N(int64(2*time.Millisecond)))
	return r
}

// prose is where prompts are cut from. No two stretches of it are alike, so
// bytes that were swapped between requests show.
var prose = func() []byte {
	const letters = "abcdefghijklmnopqrstuvwxyz  {}[]:,"
	random, text := rand.New(rand.NewPCG(0, 0)), make([]byte, 4<<20)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return text
}()

func (r *request) encode(prompt []byte) {
	stream := r.events > 0
	// The inner "model" must not be taken for the request's.
	messages := fmt.Appendf(nil, `"messages":[{"model":"decoy","content":"%s"}]`, prompt)
	switch r.shape {
	case modelFirst:
		r.body = fmt.Appendf(nil, `{"model":%q,%s,"stream":%t}`, r.model, messages, stream)
	case modelLast, gzipped:
		r.body = fmt.Appendf(nil, `{"stream":%t,%s,"model":%q}`, stream, messages, r.model)
	case inPath:
		r.uri = "/v1beta/models/" + r.model + ":generateContent"
		if stream {
			r.uri = "/v1beta/models/" + r.model + ":streamGenerateContent?alt=sse"
		}
		r.body = fmt.Appendf(nil, `{%s}`, messages)
	case form:
		var body bytes.Buffer // Writes to it cannot fail.
		w := multipart.NewWriter(&body)
		file, _ := w.CreateFormFile("file", "speech.wav")
		_, _ = file.Write(prompt)
		_, _, _ = w.WriteField("model", r.model), w.WriteField("stream", strconv.FormatBool(stream)), w.Close()
		r.uri, r.body = "/v1/audio/transcriptions", body.Bytes()
		r.header.Set("Content-Type", w.FormDataContentType())
	}
	if r.shape == gzipped {
		r.body = compress(r.body)
		r.header.Set("Content-Encoding", "gzip")
	}
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
	return w
}}

func compress(data []byte) []byte {
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	var out bytes.Buffer
	w.Reset(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}
