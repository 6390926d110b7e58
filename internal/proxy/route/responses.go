package route

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

// A Reference is a request's mention of a response that a server has stored.
// The zero value is none.
type Reference struct {
	ID string
	// Path is where a GET fetches that response.
	Path string
}

const (
	responsesPath = "/responses"
	videosPath    = "/videos"
	maxIDLength   = 1000
)

var (
	// An id becomes part of a path, so it may have nothing that could lead elsewhere.
	responseID = regexp.MustCompile(`^\w[\w.:=-]*$`)
	// callByID matches a method and a path. Each choice has two groups: a collection and an id.
	callByID = regexp.MustCompile(`^(?:` +
		`(?:GET|DELETE) (.*/responses|.*/v1/videos)/([^/]+)|` +
		`GET (.*/responses)/([^/]+)/input_items|` +
		`GET (.*/v1/videos)/([^/]+)/content|` +
		`POST (.*/responses)/([^/]+)/cancel` +
		`)/?$`)
	newVideo = regexp.MustCompile(`/v1/videos(?:/edits|/extensions|/[^/]+/remix)?/?$`)
)

func reference(collection, id string) Reference {
	if len(id) > maxIDLength || !responseID.MatchString(id) {
		return Reference{}
	}
	return Reference{id, collection + "/" + id}
}

// MayBeStored reports whether the path may be of an API whose objects stay on their pod.
func (r *Request) MayBeStored() bool {
	return strings.Contains(r.Path, responsesPath) || strings.Contains(r.Path, videosPath)
}

// Creates reports whether the answer will be a new response or video.
func (r *Request) Creates() bool {
	return r.http.Method == http.MethodPost && (r.API == Responses || r.createsVideo())
}

func (r *Request) createsVideo() bool {
	return strings.Contains(r.Path, videosPath) && newVideo.MatchString(r.Path)
}

// Job returns what the request has created under an id, if the server may still be working on that.
func (r *Request) Job(id string) Reference {
	switch {
	case r.createsVideo():
		return reference(r.collection(videosPath), id)
	case r.background:
		return reference(r.collection(responsesPath), id)
	}
	return Reference{}
}

// collection returns the path up to the end of a name in it.
func (r *Request) collection(name string) string {
	return r.Path[:strings.LastIndex(r.Path, name)+len(name)]
}

// CallByID returns the response that the path is about.
func (r *Request) CallByID() Reference {
	groups := callByID.FindStringSubmatch(r.http.Method + " " + r.Path)
	for i := 1; i < len(groups); i += 2 {
		if groups[i] != "" {
			return reference(groups[i], groups[i+1])
		}
	}
	return Reference{}
}

// Previous returns the response that the body continues, by its previous_response_id.
func (r *Request) Previous() Reference {
	if !strings.Contains(r.Path, responsesPath) || r.http.Method != http.MethodPost {
		return Reference{}
	}
	if !r.searched {
		_, _ = r.search() // The pod is the judge of a body that cannot be read.
	}
	return reference(r.collection(responsesPath), r.previous)
}

// decodeID returns "" for anything but a string that is short enough for an id.
func decodeID(value []byte) string {
	if len(value) > maxIDLength+len(`""`) {
		return ""
	}
	id, _ := decodeString(value)
	return id
}

// IDOfResponse finds the id in the start of an answer, which is a response or a
// stream of events about one. It returns "" if the id is not in that part.
func IDOfResponse(head []byte) string {
	i := bytes.IndexByte(head, '{')
	for i >= 0 && (at(head, i, '{') || at(head, i, ',')) {
		start := skipSpace(head, i+1)
		if !at(head, start, '"') {
			break
		}
		end := skipString(head, start)
		if i = skipSpace(head, end); !at(head, i, ':') {
			break
		}
		key := string(head[start:end])
		if i = skipSpace(head, i+1); key == `"response"` && at(head, i, '{') {
			continue
		}
		if end = skipValue(head, i); key == `"id"` {
			return decodeID(head[i:end])
		}
		i = skipSpace(head, end)
	}
	return ""
}
