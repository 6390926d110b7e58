package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each log has a request of 1.5 s, and one of 3 s that arrives 8 s later.
func TestKnownFormats(t *testing.T) {
	for _, test := range []struct{ format, model, log string }{
		{"Mooncake", "", `{"timestamp":500,"input_length":1500,"output_length":40,"hash_ids":[0]}
			{"timestamp":8500,"input_length":0,"output_length":100,"hash_ids":[]}`},
		{"Qwen-Bailian", "", `{"chat_id":0,"parent_chat_id":-1,"timestamp":0.5,"input_length":1500,"output_length":40,"hash_ids":[0]}
			{"chat_id":1,"parent_chat_id":0,"timestamp":8.5,"input_length":0,"output_length":100,"hash_ids":[]}`},
		{"BurstGPT", "m", "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n45000,m,1500,40,1540,API log\n45008,m,0,100,100,API log"},
		{"BurstGPT", "m", "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type\n1,,1.5,m,9,9,18,API log\n9,,3,m,9,9,18,API log"},
		{"Envoy", "", `{"start_time":"2025-05-01T00:00:00Z","duration":"1500"}
			{"start_time":"2025-05-01T00:00:08Z","duration":"3000","request_duration":1,"upstream_cluster":"c"}`},
		{"Envoy", "", "start_time,response_flags,duration,gen_ai.response.model\n2025-05-01T00:00:00Z,-,1500,-\n2025-05-01T00:00:08Z,-,3000,-"},
		{"Envoy", "", "start_time,response_flags,duration_s\n2025-05-01T00:00:00Z,-,1.5\n2025-05-01T00:00:08Z,-,3"},
		{"Envoy", "", "start_time,response_code,upstream_host,duration\n2025-05-01T00:00:00Z,200,a,1500\n2025-05-01T00:00:08Z,200,a,3000"},
		{"Envoy", "", "time,downstream_remote_address,duration\n2025-05-01T00:00:00Z,a,1500\n2025-05-01T00:00:08Z,a,3000"},
		{"Envoy AI Gateway", "m", `{"start_time":"2025-05-01T00:00:00Z","duration":1500,"gen_ai.response.model":"m-v2","gen_ai.request.model":"m","response_code":200}
			{"start_time":"2025-05-01T00:00:08Z","duration":null,"gen_ai":{"request":{"model":"m"},"usage":{"output_tokens":100}}}`},
		{"nginx", "", `{"msec":"1746057601.500","time_local":"01/May/2025:00:00:01 +0000","request_time":"1.500","upstream_response_time":"-"}
			{"msec":"1746057611.000","time_local":"01/May/2025:00:00:11 +0000","request_time":"3.000","upstream_response_time":"2.900"}`},
		{"nginx", "", `{"time_iso8601":"2025-05-01T00:00:01.5+00:00","upstream_response_time":"1.500"}
			{"time_iso8601":"2025-05-01T00:00:11+00:00","upstream_response_time":"0.500, - : 2.500"}`},
		{"LiteLLM", "m", `{"call_type":"acompletion","startTime":1746057600.0,"endTime":1746057601.5,"response_time":0.1,"model":"m","model_id":"7f"}
			{"call_type":"acompletion","startTime":1746057608.0,"endTime":1746057611.0,"response_time":0.1,"model":"m","model_id":"7f"}`},
		{"LiteLLM", "m", "request_id,spend,startTime,endTime,model\na,0,2025-05-01 00:00:00,2025-05-01 00:00:01.5,m\nb,0,2025-05-01 00:00:08,2025-05-01 00:00:11,m"},
	} {
		t.Run(test.format, func(t *testing.T) {
			got, err := read(t, test.log)
			require.NoError(t, err)
			assert.Equal(t, test.format, got.Reading.Format)
			assert.Empty(t, got.Reading.Doubts)
			assert.Equal(t, []string{test.model}, got.Models)
			require.Len(t, got.Requests, 2)
			assert.InDelta(t, 8, got.Span().Seconds(), 1e-6)
			assert.InDelta(t, 1.5, got.Requests[0].Duration.Seconds(), 1e-6)
			assert.InDelta(t, 3, got.Requests[1].Duration.Seconds(), 1e-6)
		})
	}
}

func TestFormatOfALineLongerThanTheHead(t *testing.T) {
	got, err := read(t, `{"call_type":"x","startTime":1,"endTime":3,"response_time":1,"messages":"`+strings.Repeat("a", headSize)+`"}`)
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, got.Requests[0].Duration)
}

func TestOnlyNginxListsDurations(t *testing.T) {
	_, err := read(t, "time,duration\n0,\"1, 5\"\n")
	assert.ErrorContains(t, err, "want a number")
}

func TestSourceOfAUnit(t *testing.T) {
	const envoy = "start_time,response_flags,duration\n2025-05-01 00:00,-,2\n"
	for _, test := range []struct {
		log, flag string
		unit      time.Duration
		source    UnitSource
	}{
		{envoy, "time=start_time", ms, FromFormat},
		{envoy, "duration=duration", ms, FromFormat},
		{envoy, "duration=duration:s", time.Second, FromFlag},
		{"t,latency_ms\n0,2\n", "time=t", ms, FromName},
		{"t,latency\n0,2\n", "time=t", time.Second, Assumed},
	} {
		got, err := read(t, test.log, test.flag)
		require.NoError(t, err)
		assert.Equal(t, 2*test.unit, got.Requests[0].Duration, test)
		assert.Equal(t, Unit(test.unit), got.Reading.Columns[1].Unit, test)
		assert.Equal(t, test.source, got.Reading.Columns[1].Source, test)
	}
}
