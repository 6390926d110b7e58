package trace

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// A format is a kind of log whose columns have known meanings and units. All
// names here are stems, as in knownNames.
type format struct {
	// method and target are the paths to those in a line of JSON, if a proxy wrote it.
	method, target string

	name string
	// marks identify the format. A log must have a column from each list.
	marks [][]string
	// columns are preferred to knownNames, and are best first.
	columns []column
	// ignored would be recognised, but mean something else in this format.
	ignored []string
}

const (
	caddy  = "Caddy"
	nginx  = "nginx"
	ownLog = "Rouse's access log"
)

var (
	envoyMarks = []string{
		"responseflags", "responsecodedetails", "upstreamcluster", "upstreamservicetime", "xenvoyupstreamservicetime",
		"downstreamremoteaddress", "downstreamlocaladdress", "upstreamlocaladdress", "upstreamtransportfailurereason",
	}
	envoyColumns = []column{{name: "duration", role: durationRole, unit: time.Millisecond}}
	// Envoy's request_duration ends when the request has been received.
	envoyIgnored = []string{"requestduration"}
)

// formats are tried in order.
var formats = []format{
	{
		name:    ownLog,
		marks:   [][]string{{"v"}, {"held"}},
		columns: []column{{name: "duration", role: durationRole, unit: time.Second}},
	},
	{
		name:    "Qwen-Bailian", // It has all of Mooncake's columns, but counts in seconds.
		marks:   [][]string{{"hashids"}, {"parentchatid"}},
		columns: []column{{name: "timestamp", role: timeRole, unit: time.Second}},
	},
	{
		name:    "Mooncake",
		marks:   [][]string{{"hashids"}, {"timestamp"}, {"inputlength"}, {"outputlength"}},
		columns: []column{{name: "timestamp", role: timeRole, unit: time.Millisecond}},
	},
	{
		name:  "BurstGPT",
		marks: [][]string{{"requesttokens"}, {"responsetokens"}, {"logtype"}},
		columns: []column{
			{name: "timestamp", role: timeRole, unit: time.Second},
			{name: "elapsedtime", role: durationRole, unit: time.Second},
		},
	},
	{
		name:    "Envoy AI Gateway",
		marks:   [][]string{{"genairequestmodel", "xaiegmodel"}, append([]string{"responsecode", "upstreamhost"}, envoyMarks...)},
		columns: envoyColumns, ignored: envoyIgnored,
	},
	{name: "Envoy", marks: [][]string{envoyMarks}, columns: envoyColumns, ignored: envoyIgnored},
	{name: "Envoy", marks: [][]string{{"starttime"}, {"responsecode"}, {"upstreamhost"}}, columns: envoyColumns, ignored: envoyIgnored},
	{
		name: nginx,
		marks: [][]string{
			{"requesttime", "upstreamresponsetime"},
			{"msec", "timeiso8601", "timelocal", "remoteaddr", "bodybytessent", "requesturi", "upstreamaddr", "upstreamstatus", "upstreamresponsetime"},
		},
		// nginx takes the time when it writes the line.
		columns: []column{
			{name: "msec", role: timeRole, unit: time.Second, atEnd: true},
			{name: "timeiso8601", role: timeRole, atEnd: true},
			{name: "timelocal", role: timeRole, atEnd: true},
			{name: "timestamp", role: timeRole, atEnd: true},
			{name: "time", role: timeRole, atEnd: true},
			{name: "requesttime", role: durationRole, unit: time.Second},
			{name: "upstreamresponsetime", role: durationRole, unit: time.Second},
		},
	},
	{
		name:   caddy,
		method: "request.method", target: "request.uri",
		marks: [][]string{{"ts"}, {"logger"}, {"request"}, {"duration"}},
		// Caddy takes the time when it writes the line.
		columns: []column{
			{name: "ts", role: timeRole, unit: time.Second, atEnd: true},
			{name: "duration", role: durationRole, unit: time.Second},
		},
	},
	{
		name:   "Traefik", // Its StartUTC has the stem "start".
		method: "RequestMethod", target: "RequestPath",
		marks: [][]string{
			{"start", "startlocal"}, {"duration"}, {"downstreamstatus", "originduration", "requestcount"},
		},
		columns: []column{
			{name: "start", role: timeRole},
			{name: "startlocal", role: timeRole},
			{name: "duration", role: durationRole, unit: time.Nanosecond},
		},
	},
	{
		name:    "LiteLLM",
		marks:   [][]string{{"starttime"}, {"endtime"}, {"calltype", "modelgroup", "customllmprovider", "completionstarttime", "responsecost", "spend"}},
		columns: []column{{name: "starttime", role: timeRole, unit: time.Second}},
		ignored: []string{"responsetime"}, // For a stream, it ends at the first token.
	},
}

// detectFormat returns the format that has columns of these names, or the zero format.
func detectFormat(names []string) format {
	stems := map[string]bool{}
	for _, name := range names {
		stem, _ := splitUnit(name)
		stems[stem] = true
	}
	missing := func(marks []string) bool {
		return !slices.ContainsFunc(marks, func(stem string) bool { return stems[stem] })
	}
	for _, f := range formats {
		if !slices.ContainsFunc(f.marks, missing) {
			return f
		}
	}
	return format{}
}

// find returns the column that a stem is, with its unit if the format has one.
func (f *format) find(stem string) (column, bool) {
	if i := slices.IndexFunc(f.columns, func(c column) bool { return c.name == stem }); i >= 0 {
		c := f.columns[i]
		if c.rank = i - len(f.columns); c.unit != 0 {
			c.source = FromFormat
		}
		return c, true
	}
	for r, usual := range knownNames {
		if rank := slices.Index(usual, stem); rank >= 0 {
			return column{role: role(r), rank: rank}, !slices.Contains(f.ignored, stem)
		}
	}
	return column{}, false
}

func (f *format) request(object string) (method, target string) {
	if f.method == "" {
		return "", ""
	}
	return gjson.Get(object, f.method).Str, gjson.Get(object, f.target).Str
}

// leavesOut reports whether a proxy's line is for a health check or the like, which would keep no model up.
func (b *builder) leavesOut(method, target string) bool {
	if method == "" || route.IsWork(method, target) {
		return false
	}
	b.lookups++
	return true
}
