package trace

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// accessLogVersion is the latest "v" of the activator's access log.
const accessLogVersion = 1

func readJSONLines(text *bufio.Reader, head string, b *builder) error {
	b.syntax = "JSON Lines"
	b.opts.Columns.adapt(keysIn(head))
	s := schema{columns: &b.opts.Columns, keys: map[string]*key{}}
	for line, last := 1, false; !last; line++ {
		object, err := text.ReadString('\n')
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return err
		}
		if object = trim(object); object == "" || isComment(object) {
			continue
		}
		if object[0] != '{' || !gjson.Valid(object) {
			if last && line > 1 && object[0] == '{' {
				break // The log is still being written.
			}
			return errorAt(line, "%.60q is not a JSON object; want one whole object on each line", object)
		}
		r := row{line: line}
		s.message, s.logger = false, ""
		s.fill(&r, gjson.Parse(object), s.keys, "")
		if s.isMessage(&r) || b.leavesOut(s.columns.format.request(object)) {
			continue
		}
		if s.version > accessLogVersion && s.columns.named[timeRole].name == "" {
			return errorAt(line, "this access log has version %v, and this rouse reads version %d; upgrade rouse", s.version, accessLogVersion)
		}
		if s.found[timeRole] == nil && s.found[dateRole] == nil {
			return errorAt(line, "%w", s.columns.check(s.found, s.names))
		}
		if err := b.add(&r); err != nil {
			return err
		}
	}
	b.header = s.names
	return s.columns.check(s.found, s.names)
}

// keysIn returns the keys of the objects in the head of a log, even of one that is cut short.
func keysIn(head string) []string {
	keys := map[string]bool{}
	for line := range strings.Lines(head) {
		gjson.Parse(trim(line)).ForEach(func(name, _ gjson.Result) bool {
			keys[name.Str] = true
			return true
		})
	}
	return slices.Collect(maps.Keys(keys))
}

// A schema learns keys as they come, since no one line need have them all.
type schema struct {
	columns *Columns
	keys    map[string]*key
	names   []string
	found   [roleCount]*column
	version float64
	// These are of the present line.
	message bool // It has a "msg".
	logger  string
}

// isMessage is for a container's log, which mixes the program's own messages with the requests.
func (s *schema) isMessage(r *row) bool {
	if s.columns.format.name == caddy {
		return !strings.HasPrefix(s.logger, "http.log.access") // It logs a failed request a second time, as an error.
	}
	timing := cmp.Or(r.columns[durationRole], r.columns[endRole], r.columns[inputRole], r.columns[outputRole])
	return s.message && timing == nil
}

// A key is what is known of one path into the objects.
type key struct {
	path   string
	column *column
	within map[string]*key // Nil unless a column may lie below.
}

func (s *schema) fill(r *row, object gjson.Result, keys map[string]*key, prefix string) {
	object.ForEach(func(name, value gjson.Result) bool {
		k := keys[name.Str]
		if k == nil {
			k = s.learn(prefix + strings.Clone(name.Str))
			keys[k.path[len(prefix):]] = k
		}
		switch c := k.column; {
		case k.within != nil && value.IsObject():
			s.fill(r, value, k.within, k.path+".")
		case c == nil && k.path == "v":
			s.version = value.Num
		case c == nil && k.path == "msg":
			s.message = true
		case c == nil && k.path == "logger":
			s.logger = value.Str
		case c == nil, value.Type == gjson.Null:
		case r.columns[c.role] == nil || c.rank < r.columns[c.role].rank:
			r.columns[c.role], r.values[c.role] = c, value.Raw
			if value.Type == gjson.String {
				r.values[c.role] = trim(value.Str)
			}
		}
		return true
	})
}

func (s *schema) learn(path string) *key {
	k := &key{path: path, column: s.columns.find(path)}
	s.names = append(s.names, path)
	if k.column != nil {
		s.found[k.column.role] = k.column
	}
	nested := path == "usage" || strings.HasPrefix(path+".", "gen_ai.")
	for _, c := range s.columns.named {
		nested = nested || strings.HasPrefix(c.name, path+".")
	}
	if nested {
		k.within = map[string]*key{}
	}
	return k
}
