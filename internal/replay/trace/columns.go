package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A role is what a column says about a request.
type role int

const (
	timeRole role = iota
	modelRole
	namespaceRole
	durationRole
	inputRole
	outputRole
	endRole
	dateRole
	blocksRole
	classRole
	roleCount
)

func (r role) measuresTime() bool { return r == timeRole || r == endRole || r == durationRole }

var roleNames = [roleCount]string{
	"time", "model", "namespace", "duration", "input", "output", "end", "date", "blocks", "class",
}

// knownNames are in lower case, without separators or a unit, and best first.
var knownNames = [roleCount][]string{
	timeRole: {
		"arrivaltime", "arrival", "arrivedat", "starttime", "startedat", "start", "timestamp", "datetime", "time",
		"ts", "createdat", "created", "unixtime", "timeunix", "epoch", "t",
	},
	modelRole:     {"model", "modelname", "modelid", "genairequestmodel", "xaiegmodel", "genairesponsemodel"},
	namespaceRole: {"namespace"},
	durationRole: {
		"duration", "servicetime", "requestduration", "latency", "e2elatency", "requestlatency", "responsetime",
		"elapsed", "elapsedtime",
	},
	inputRole: {
		"inputtokens", "prompttokens", "contexttokens", "requesttokens", "numprefilltokens", "inputlength", "inputlen", "promptlen",
		"genaiusageinputtokens",
	},
	outputRole: {
		"outputtokens", "completiontokens", "generatedtokens", "responsetokens", "numdecodetokens", "outputlength", "outputlen",
		"genaiusageoutputtokens",
	},
	endRole:    {"endtime", "endedat", "end", "finishtime", "finishedat", "completedat"},
	dateRole:   {"date"},
	blocksRole: {"hashids"},
	classRole:  {"class"},
}

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "nano": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
	"min": time.Minute, "mins": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hours": time.Hour,
	"d": day, "days": day,
}

// A column is a field of the log that has a role.
type column struct {
	name   string
	role   role
	rank   int           // Of two columns with the same role, the one of lower rank is read.
	unit   time.Duration // Zero if not stated.
	source UnitSource    // Of the unit, and empty if there is none.
	order  dateOrder
	atEnd  bool // The time was taken when the request ended.
	usage
}

func (c *column) unitOrSeconds() Unit { return Unit(cmp.Or(c.unit, time.Second)) }

// Columns are those that the user has named. The zero value names none.
type Columns struct {
	named  [roleCount]column
	format format // Set by adapt.
	// timesSuffice is set if the user has said how long a request takes.
	timesSuffice bool
}

// adapt takes in the names that a log has. If it has the user's end and no start, that end is its time.
func (cs *Columns) adapt(names []string) {
	cs.format = detectFormat(names)
	isStart := func(name string) bool {
		c := cs.find(name)
		return c != nil && c.role == timeRole && !c.atEnd
	}
	hasStart := cs.named[timeRole].name != "" || slices.ContainsFunc(names, isStart)
	if end := cs.named[endRole]; end.name != "" && !hasStart {
		end.role, end.atEnd = timeRole, true
		cs.named[timeRole], cs.named[endRole] = end, column{}
	}
}

// Roles lists what a column may be named for.
func Roles() string { return strings.Join(roleNames[:], ", ") }

// Set names one column, from "role=name" or "role=name:form". The form is the
// unit of a number, or dmy or mdy for a date.
func (cs *Columns) Set(text string) error {
	roleName, name, _ := strings.Cut(text, "=")
	r := role(slices.Index(roleNames[:], roleName))
	if r < 0 {
		return fmt.Errorf("want ROLE=NAME, where ROLE is one of %s", Roles())
	}
	c := column{name: name, role: r}
	if i := strings.LastIndexByte(name, ':'); i >= 0 && r.measuresTime() {
		c.name, c.unit, c.order = name[:i], units[name[i+1:]], dateOrders[name[i+1:]]
		if c.unit == 0 && (c.order == unknownOrder || r == durationRole) {
			return errors.New("after the colon, want ns, us, ms, s, min, h or d, or for dates dmy or mdy")
		}
	}
	if c.name == "" {
		return fmt.Errorf("want %s=NAME", roleName)
	}
	cs.named[r] = c
	return nil
}

// find returns the column that a field of this name is, or nil.
func (cs *Columns) find(name string) *column {
	name = trim(name)
	stem, unit := splitUnit(name)
	c, known := cs.format.find(stem)
	if unit != 0 {
		c.unit, c.source = unit, FromName
	}
	for _, named := range cs.named {
		if named.name == "" || !strings.EqualFold(named.name, name) {
			continue
		}
		if named.unit != 0 {
			named.source = FromFlag
		} else {
			named.unit, named.source = c.unit, c.source
		}
		return &named
	}
	if !known || cs.named[c.role].name != "" {
		return nil
	}
	c.name = name
	return &c
}

// check names the missing column, if those that were found are not enough for a request.
func (cs *Columns) check(found [roleCount]*column, names []string) error {
	among := strings.Join(names[:min(len(names), 30)], ", ")
	for r, c := range cs.named {
		if c.name != "" && found[r] == nil {
			return fmt.Errorf("no column is named %q, among %.400q", c.name, among)
		}
	}
	switch {
	case found[timeRole] == nil && found[dateRole] == nil:
		return fmt.Errorf("no column of times among %.400q; name it with --column time=NAME", among)
	case cs.timesSuffice:
	case found[durationRole] == nil && found[inputRole] == nil && found[outputRole] == nil && found[endRole] == nil:
		return fmt.Errorf("no column of durations or tokens among %.400q; name it with --column duration=NAME, end=NAME, or input=NAME and output=NAME", among)
	}
	return nil
}

var (
	camelHump = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	word      = regexp.MustCompile(`[\pL\pN]+`)
)

// splitUnit reduces "Latency (ms)", "latencyMs" and "latency_ms" to one stem and unit.
func splitUnit(name string) (stem string, unit time.Duration) {
	name = strings.TrimPrefix(name, "usage.") // Where OpenAI's responses count tokens.
	words := word.FindAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2")), -1)
	if last := len(words) - 1; last > 0 {
		if unit = units[words[last]]; unit != 0 || words[last] == "utc" {
			words = words[:last]
		}
	}
	return strings.Join(words, ""), unit
}
