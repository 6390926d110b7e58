package watch

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

func decode[T any](t *testing.T, text string) *T {
	var value T
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return &value
}

func find(t *testing.T, s model.Settings, ports string, slices ...string) (catalog.Status, error) {
	var parts []*cached[endpointSlice]
	for _, text := range slices {
		parts = append(parts, &cached[endpointSlice]{value: decode[endpointSlice](t, text)})
	}
	var svc *service
	if ports != "" {
		svc = decode[service](t, `{"spec":{"ports":[`+ports+`]}}`)
	}
	return findPods(model.Ref{Namespace: "ns", Name: "svc"}, &s, svc, parts)
}

const manyEndpoints = `{"addressType":"IPv4","ports":[{"port":8000}],"endpoints":[
	{"addresses":["10.244.0.1","10.244.9.9"],"targetRef":{"name":"a"}},
	{"addresses":["10.244.0.2"],"conditions":{"ready":true,"serving":false}},
	{"addresses":["10.244.0.3"],"conditions":{"ready":true,"serving":true,"terminating":true}}]}`

func TestEndpointsAreJoinedOnce(t *testing.T) {
	w, err := find(t, model.Settings{}, `{"port":80}`,
		`{"addressType":"IPv6","ports":[{"port":8000}],"endpoints":[
			{"addresses":["fd00::1"],"targetRef":{"name":"a"}},{"addresses":["fd00::4"],"targetRef":{"name":"d"}}]}`,
		manyEndpoints, manyEndpoints, `{"addressType":"IPv4","ports":null,"endpoints":null}`)
	require.NoError(t, err)
	assert.Equal(t, []catalog.Pod{
		{Name: "a", Addr: "10.244.0.1:8000", State: catalog.Ready},
		{Name: "10.244.0.2:8000", Addr: "10.244.0.2:8000"},
		{Name: "d", Addr: "[fd00::4]:8000", State: catalog.Ready},
	}, w.Pods)
}

func TestViaServiceDialsItByName(t *testing.T) {
	w, err := find(t, model.Settings{ViaService: true}, `{"port":80}`, manyEndpoints)
	require.NoError(t, err)
	assert.Equal(t, []catalog.Pod{{Name: "svc", Addr: "svc.ns.svc:80", State: catalog.Ready, Behind: 1}}, w.Targets())

	w, err = find(t, model.Settings{ViaService: true}, `{"port":80}`)
	require.NoError(t, err)
	assert.Empty(t, w.Targets(), "a Service with no ready pod is asleep")
}

func TestChoiceOfPort(t *testing.T) {
	const (
		slice = `{"ports":[{"name":"serve","port":2},{"name":"metrics","port":1},{"name":"http","port":3}],"endpoints":[{"addresses":["h"]}]}`
		two   = `{"name":"metrics","port":91,"targetPort":1},{"name":"serve","port":92,"targetPort":"api"}`
	)
	for _, tc := range []struct{ ports, setting, want string }{
		{two + `,{"name":"http","port":93}`, "", "h:3"},
		{two, "", "h:2"},
		{`{"name":"dns","protocol":"UDP"},{"name":"metrics","port":91}`, "", "h:1"},
		{two, "metrics", "h:1"},
		{two, "91", "h:1"},
		{two, "1", "h:1"},
		{"", "", "h:3"},
	} {
		w, err := find(t, model.Settings{Port: tc.setting}, tc.ports, slice)
		require.NoError(t, err)
		assert.Equal(t, tc.want, w.Pods[0].Addr, "%+v", tc)
	}
	_, err := find(t, model.Settings{Port: "grpc"}, two, slice)
	assert.EqualError(t, err, `its Service "svc" has no TCP port "grpc"`)
	_, err = find(t, model.Settings{}, "")
	assert.EqualError(t, err, `its Service "svc" does not exist`)
}

func TestAdmit(t *testing.T) {
	s := &Source{
		Config: Config{Namespaces: []string{"a"}, Claims: []string{"rouse-scaler"}},
		scopes: []*scope{{namespace: "a"}},
	}
	for address, want := range map[string]bool{
		"rouse-scaler:1": true, "rouse-scaler.rouse.svc:1": true, "dns:///rouse-scaler.rouse:1": true,
		"rouse-scaler-2:1": false, "my.rouse-scaler:1": false, "": false,
	} {
		assert.Equal(t, want, s.Claims.Match(address), address)
	}
	assert.ErrorContains(t, s.CheckTrigger(model.Ref{Namespace: "b"}, nil), `namespace "b" is not watched`)
	assert.ErrorContains(t, s.CheckTrigger(model.Ref{Namespace: "a"}, map[string]string{model.AddressKey: "x:1"}), `"x:1": is not claimed`)
}
