package trace

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const ms = time.Millisecond

func read(t *testing.T, text string, columns ...string) (*Trace, error) {
	t.Helper()
	var opts Options
	for _, c := range columns {
		require.NoError(t, opts.Columns.Set(c))
	}
	return Read(strings.NewReader(text), opts)
}

func gzipped(t *testing.T, text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return buf.String()
}

func request(at, duration time.Duration, model int32) Request {
	return Request{At: at, Duration: duration, Model: model}
}

func TestEveryFormReadsTheSame(t *testing.T) {
	const plain = "time,model,duration\n10,a,1.25\n1244.5,é,2\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	want := &Trace{Models: []string{"a", "é"}, Requests: []Request{request(0, 1250*ms, 0), request(1234500*ms, 2000*ms, 1)}}
	for name, text := range map[string]string{
		"plain":            plain,
		"gzip":             gzipped(t, "\ufeff"+plain),
		"UTF-16":           utf16,
		"gzipped UTF-16":   gzipped(t, utf16),
		"bad byte unread":  "time,model,duration,note\n10,a,1.25,caf\xe9\n1244.5,é,2,\n",
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"tabs":             "time\tnote\tmodel\tduration\n10\t\ta\t1.25\n1244.5\t\té\t2",
		"German":           "sep=;\ntime;model;duration\n10;a;1,250\n1.244,5;é;2\n",
		"French":           "time;model;duration\n10;a;1,25\n1\u202f244,5;é;2\n",
		"thousands":        "time,model,latencyMs\n10,a,\"1,250\"\n\"1,244.5\",é,\"2,000\"\n",
		"title, blanks":    "Requests by time,,\n,,\nTime , Model , Duration (s)\n\n 10 , \"a\",1.25,,\n,,\n1244.5,é\u00a0,2\n",
		"unsorted":         "model,duration,time\né,2,1244.5\na,1.25,10\n",
		"joined":           "time,model,duration\n10,a,1.25\ntime,model,duration\n1244.5,é,2\n",
		"comment, total":   plain + "# The end\nTotal,,3.25\n",
		"JSON, comment":    "// Exported\n" + `{"t":10,"model":"a","duration":1.25}` + "\n" + `{"t":1244.5,"model":"é","duration":2}`,
		"ends":             "start_time,model,end_time\n10,a,11.25\n1244.5,é,1246.5\n",
		"ends like starts": "start_ms,model,end\n10000,a,11250\n1244500,é,1246500\n",
		"among messages":   `{"ts":1,"msg":"model added","model":"z"}` + "\n" + `{"ts":10,"model":"a","duration":1.25}` + "\n" + `{"ts":1244.5,"msg":"served","model":"é","duration":2}`,
		"units in names":   "time_ms,model,duration_us\n10000,a,1250000\n1244500,é,2e6\n",
		"units in values":  "time,model,duration\n10,a,1250 ms\n1244.5,é,0:00:02\n",
		"tokens":           "time,model,ContextTokens,GeneratedTokens\n10,a,250,40\n1244.5,é,\"10,000\",0\n",
		"JSON Lines":       `{"ts":10,"model":"a","latency":"1.25"}` + "\n\n" + `{"ts":1244.5,"model":"\u00e9","usage":{"prompt_tokens":10000}}`,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(t, text)
			require.NoError(t, err)
			got.Reading = Reading{}
			assert.Equal(t, want, got)
		})
	}
}

func TestDates(t *testing.T) {
	want := time.Date(2024, 1, 31, 21, 30, 5, 250e6, time.UTC)
	for _, text := range []string{
		"2024-01-31T21:30:05.25Z", "2024-01-31 21:30:05.2500000000", "2024/01/31 21:30:05,25 UTC",
		"2024-02-01T03:00:05.25+05:30", "2024-01-31 13:30:05.25 -0800 PST", "2024-01-31 22:30:05.25+01",
		"1/31/24 9:30:05.25 PM", "31/01/2024 21:30:05.25", "31.01.2024, 21:30:05.25",
		"31/Jan/2024:22:30:05.25 +0100", "Jan 31, 2024 9:30:05.25 PM", "1706736605.25",
	} {
		got, err := read(t, "time;duration\n"+text+";1\n")
		if assert.NoError(t, err, text) {
			assert.WithinDuration(t, want, got.Start, time.Microsecond, text)
		}
	}
}

func TestDateInAColumnOfItsOwn(t *testing.T) {
	for _, text := range []string{
		"Date,Time,Duration\n2024-01-31,23:59:00,1\n2024-02-01,0:01:00,1\n",
		"date,duration\n2024-01-31 23:59:00,1\n2024-02-01 00:01:00,1\n",
		"date,timestamp,duration\n2024-01-31,2024-01-31T23:59:00Z,1\n2024-02-01,2024-02-01T00:01:00Z,1\n",
		`{"date":"2024-01-31","time":"23:59:00","duration":1}` + "\n" + `{"date":"2024-02-01T00:01:00Z","duration":1}`,
	} {
		got, err := read(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, time.Date(2024, 1, 31, 23, 59, 0, 0, time.UTC), got.Start, text)
		assert.Equal(t, 2*time.Minute, got.Requests[1].At, text)
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	for want, text := range map[string]string{
		"Parquet":       "PAR1\x15\x04",
		"gzipped twice": gzipped(t, gzipped(t, "time,duration\n0,1\n")),
		"this is not UTF-8; save the log as UTF-8":    "t\x00,\x00e\x00n\x00d\x00\n\x00",           // UTF-16 with no byte order mark.
		`line 3: model: "caf\xe9": this is not UTF-8`: "time,model,duration\n0,a,1\n1,caf\xe9,1\n", // Windows-1252.
		"not with gzip": "\x28\xb5\x2f\xfd\x04",
		`line 2: end: "4": must be within a week after`: "start,end\n5,4\n",
	} {
		_, err := read(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestTokenTimeMustHaveAnEffect(t *testing.T) {
	const log = "time,duration,output_tokens\n0,1,100\n"
	opts := Options{TokenTime: TokenTime{Output: 50 * ms}}
	_, err := Read(strings.NewReader(log), opts)
	require.ErrorContains(t, err, "--token-time has no effect")

	require.NoError(t, opts.Columns.Set("output=output_tokens"))
	got, err := Read(strings.NewReader(log), opts)
	require.NoError(t, err)
	assert.Equal(t, 5*time.Second, got.Requests[0].Duration)
}

func TestOrderOfDayAndMonth(t *testing.T) {
	const log = "time,duration\n01/02/2024 00:00,1\n"
	for _, test := range []struct {
		more, column string
		want         time.Month
	}{
		{"13/02/2024 00:00,1", "time=time", time.February},
		{"01/13/2024 00:00,1", "time=time", time.January},
		{"", "time=time:dmy", time.February},
		{"", "time=time:mdy", time.January},
	} {
		got, err := read(t, log+test.more, test.column)
		require.NoError(t, err)
		assert.Equal(t, test.want, got.Start.Month(), test)
	}
}

func TestNamedColumns(t *testing.T) {
	got, err := read(t, `{"time":"noon","req":{"at":1706736605000,"to":"a"},"took":1500}`, "time=req.at:ms", "model=req.to", "duration=took:ms")
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, got.Models)
	assert.Equal(t, []Request{{Duration: 1500 * ms}}, got.Requests)
	assert.WithinDuration(t, time.Unix(1706736605, 0), got.Start, time.Microsecond)

	for _, bad := range []string{"when=x", "time=", "time=x:weeks", "duration=x:dmy"} {
		assert.Error(t, new(Columns).Set(bad), bad)
	}
}

func TestAccessLog(t *testing.T) {
	got, err := read(t, `{"v":1,"time":"2024-01-31T00:00:02Z","namespace":"x","model":"a","status":503,"held":9}
{"v":1,"time":"2024-01-31T00:00:01Z","namespace":"x","model":"a","status":200,"held":5,"duration":1}
{"v":1,"time":"2024-01-31T00:00:00Z","namespace":"x","model":"a","status":200,"held":0,"duration":3}
{"v":1,"time":"2024-01-31T00:00:03Z","namespace":"y","model":"a","status":200,"held":0,"duration":8}
{"v":1,"time":"2024-01-31T00:00:04Z","namespace":"y","model":"b","status":503,"held":0}
{"v":1,"time":"2024-01-31T00:00:0`)
	require.NoError(t, err)
	const s = time.Second
	assert.Equal(t, []string{"b", "x/a", "y/a"}, got.Models)
	assert.Equal(t, []Request{request(0, 3*s, 1), request(s, s, 1), request(2*s, 2*s, 1), request(3*s, 8*s, 2), request(4*s, 4*s, 0)}, got.Requests)
}

func TestFaultsNameTheLineAndTheFix(t *testing.T) {
	long := gzipped(t, manyRows(20_000, "time,duration\n", "%d,1\n"))
	for text, want := range map[string]string{
		"":                "no requests",
		"time,duration\n": "no requests",
		"title\ntime,duration\n01/02/2024 10:00,1\n":              `line 3: time: "01/02/2024 10:00": may have the day or the month first; say which with --column "time=time:dmy"`,
		"time,duration\n13/01/2024 0:00,1\n01/13/2024 0:00,1\n":   `line 3: time: "01/13/2024 0:00": no such date`,
		"time,duration\n1,2\n2,\"1,234\"\n":                       `line 3: duration: "1,234": may be 1234 or 1.234`,
		"time;duration\n1;1.234\n":                                `line 2: duration: "1.234": may be 1234 or 1.234`,
		"ts,duration\n1706736605000,1\n":                          `line 2: ts: "1706736605000": is too large; state its unit, as in --column "time=ts:ms"`,
		"time,duration\n45322.5,1\n45323.25,1\n":                  "spreadsheet's days",
		"time,duration\n0,1\n1706736605,1\n":                      `line 3: time: "1706736605": is more than five years after the "0" of line 2`,
		"time,duration\n2024-01-31 10:00 PST,1\n":                 "line 2: time",
		"time,duration\n1,1,5\n":                                  "line 2: 3 fields, but the header has 2",
		"time,duration\n1,1\n#REF!,1\n":                           `line 3: time: "#REF!"`,
		"time,duration\n1,-1\n":                                   "must not be negative",
		"time,duration\n1,Inf\n":                                  "want a number",
		"time,duration\n1,\n":                                     "no request has a duration",
		"time,duration\n,1\n":                                     "line 2: the request has no time",
		"time,duration\n1,\"1\n2,2\n":                             "line 2: extraneous or missing",
		"title\nwhen,duration\n1,1\n":                             `line 2: no column of times among "when, duration"`,
		"time,model\n1,a\n":                                       "--column duration=NAME",
		"time,duration,duration\n1,2,3\n":                         "two columns are named duration",
		`{"v":2,"at":1}`:                                          "line 1: this access log has version 2",
		`[{"time":1}]`:                                            "JSON array",
		"{\"time\":1}\n{\"time\":\n{\"time\":3,\"duration\":1}\n": "line 2: ",
		long[:len(long)-100]:                                      "cut short",
	} {
		_, err := read(t, text)
		assert.ErrorContains(t, err, want, "%.80q", text)
	}
}

func manyRows(n int, header, format string) string {
	text := []byte(header)
	for i := range n {
		text = fmt.Appendf(text, format, i)
	}
	return string(text)
}

func TestNoRowIsLostBetweenChunks(t *testing.T) {
	got, err := read(t, manyRows(2*chunkSize, "time,duration\n", "%d,1\n"))
	require.NoError(t, err)
	require.Len(t, got.Requests, 2*chunkSize)
	for i, r := range got.Requests {
		require.Equal(t, time.Duration(i)*time.Second, r.At)
	}
}

func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	for name, text := range map[string]string{
		"CSV":   manyRows(rows, "time,model,duration\n", "2024-01-31 10:00:00.%07d,llama,1.253\n"),
		"JSONL": manyRows(rows, "", `{"v":1,"time":"2024-01-31T10:00:00.%09dZ","namespace":"default","model":"llama","status":200,"held":0,"duration":1.253}`+"\n"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := Read(strings.NewReader(text), Options{})
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
