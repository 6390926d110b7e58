package trace

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDoubtsNameTheFlagsThatSettleThem(t *testing.T) {
	flags := regexp.MustCompile(`--column (?:'([^']+)'|(\S*\w))`)
	for name, test := range map[string]struct{ log, want string }{
		"milliseconds against tokens": {"time,latency,output_tokens\n2025-05-01 00:00,2100,60\n", "duration=latency:ms"},
		"microseconds against tokens": {"time,latency,output_tokens\n2025-05-01 00:00,400000,10\n", "duration=latency:us"},
		"against the end":             {"start,end,latency\n2025-05-01 00:00:00,2025-05-01 00:00:00.04,40\n", "duration=latency:ms"},
		"against nothing":             {"time,Response Time\n2025-05-01 00:00,850\n", "duration=Response Time:ms"},
		"seconds in Envoy's columns":  {"time,response_flags,duration,output_tokens\n2025-05-01 00:00,-,2.1,60\n", "duration=duration:s"},
		"fractions in Envoy's":        {"time,response_flags,duration\n2025-05-01 00:00,-,2.1\n", "duration=duration:s"},
		"whole numbers in nginx's":    {"time,remote_addr,request_time\n2025-05-01 00:00,a,1500\n", "duration=request_time:ms"},
		"starts and ends":             {"start,end,output_tokens\n0,2000,60\n500,3000,70\n", "time=start:ms"},
		"times beside tokens":         {"ts,output_tokens\n0,60\n700,60\n2500,60\n", "time=ts:ms"},
		"times beside seconds":        {"ts,duration\n0,1.5\n700,2\n2500,1\n", "time=ts:ms"},
		"fractions of milliseconds":   {"ts,latency_ms\n0.25,1500\n2500.5,900\n", "time=ts:ms"},
		"a model by another name":     {"time,duration,http_x_model\n0,1,a\n", "model=http_x_model"},

		"seconds in Mooncake's": {
			"timestamp,input_length,output_length,hash_ids\n0.5,9,9,\n725.25,9,9,\n", "time=timestamp:s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(t, test.log)
			require.NoError(t, err)
			require.Len(t, got.Reading.Doubts, 1)
			offers := flags.FindAllStringSubmatch(got.Reading.Doubts[0], -1)
			require.NotEmpty(t, offers)
			assert.Equal(t, test.want, offers[0][1]+offers[0][2])
			for _, offer := range offers {
				settled, err := read(t, test.log, offer[1]+offer[2])
				require.NoError(t, err)
				assert.Empty(t, settled.Reading.Doubts, offer[0])
			}
		})
	}
}

func TestLogsThatRaiseNoDoubt(t *testing.T) {
	for name, log := range map[string]string{
		"long answers":            "time,duration,output_tokens\n2025-05-01 00:00,400,9000\n",
		"a slow server":           "time,duration,output_tokens\n2025-05-01 00:00,50,100\n",
		"embeddings":              "time,duration,input_tokens\n2025-05-01 00:00,0.3,4\n",
		"units in the values":     "time,duration\n2025-05-01 00:00,900s\n",
		"Unix times":              "time,output_tokens\n1746057600,9\n1746059600,9\n1746069600,9\n",
		"fractions of seconds":    "time,duration\n0.5,2\n700.25,3\n9000.5,1\n",
		"a busy log":              manyRows(2000, "time,duration\n", "%d,4\n"),
		"one long request":        "time,duration\n0,1\n1,2\n2,900\n",
		"junk in unused ones":     "time,duration,end,output_tokens\n0,1,soon,many\n",
		"whole, with an exponent": "time,response_flags,duration\n2025-05-01 00:00,-,1.5E+03\n",
		"Rouse's own":             `{"v":1,"time":"2025-05-01T00:00:00Z","model":"a","held":0,"duration":900}`,
	} {
		got, err := read(t, log)
		require.NoError(t, err, name)
		assert.Empty(t, got.Reading.Doubts, name)
	}
}
