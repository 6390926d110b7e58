package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/model"
)

// entry takes a namespace/name, and settings as key=value.
func entry(t *testing.T, ref string, settings ...string) Entry {
	namespace, name, _ := strings.Cut(ref, "/")
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	s, err := model.Parse(values, model.Target{Namespace: namespace, Name: name}, model.StandardDefaults)
	require.NoError(t, err)
	return Entry{Spec: Spec{Ref: model.Ref{Namespace: namespace, Name: name}, Settings: s}}
}

func ids(workloads []*Workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.ID())
	}
	return names
}

func TestVariantsAndRolesAreSizedByOneModel(t *testing.T) {
	table := Preview(Content{Entries: []Entry{
		entry(t, "ns/cache", "follows=prefill"), entry(t, "ns/prefill", "model=m", "follows=dear"),
		entry(t, "ns/cheap", "model=m", "cost=1"), entry(t, "ns/dear", "model=m", "cost=2"),
	}})
	m := table.Find("ns", "m")
	assert.Equal(t, []string{"ns/cheap", "ns/dear"}, ids(m.Variants))
	assert.Equal(t, []string{"ns/cache", "ns/prefill", "ns/cheap", "ns/dear"}, ids(m.Scaled))
	for w := range table.Workloads() {
		assert.Same(t, m, w.SizedBy, w.Ref)
		assert.Equal(t, w.Leader != nil, w.Model.IsRole(), w.Ref)
	}
	assert.Nil(t, table.Find("ns", "prefill"), "a role takes no requests")
}

func TestWorkloadThatIsRefusedHasNoModel(t *testing.T) {
	table := Preview(Content{Entries: []Entry{
		entry(t, "ns/first", "model=m"), entry(t, "ns/second", "model=m"), entry(t, "ns/a", "follows=b"), entry(t, "ns/b", "follows=a"),
	}})
	for name, problem := range map[string]string{"second": "already served by ns/first", "a": "cycle", "b": "cycle"} {
		w := table.Workload(model.Ref{Namespace: "ns", Name: name})
		assert.False(t, w.Live(), name)
		assert.ErrorContains(t, w.Problem(), problem)
	}
	assert.Len(t, slices.Collect(table.Models()), 1)
}

func TestMissingVariantGivesWayToOneThatExists(t *testing.T) {
	missing := entry(t, "ns/gone", "model=m", "cost=1")
	missing.Missing = errors.New("no Deployment")
	assert.False(t, Preview(Content{Entries: []Entry{missing}}).Find("", "m").Live(), "its clients are still told why")

	m := Preview(Content{Entries: []Entry{missing, entry(t, "ns/here", "model=m", "cost=2")}}).Find("", "m")
	assert.Equal(t, []string{"ns/here"}, ids(m.Variants))
}

func TestInitialSizeOutlivesAnEditButNotALongerWindow(t *testing.T) {
	c := New(zap.NewNop())
	initial := func(replicas int, settings ...string) int {
		e := entry(t, "ns/m", settings...)
		e.Status.Replicas = replicas
		c.Replace(Content{Entries: []Entry{e}})
		return c.Table().Workload(e.Ref).Initial.Replicas
	}
	assert.Equal(t, 3, initial(3))
	assert.Equal(t, 3, initial(5, "capacityRPS=2"))
	assert.Equal(t, 5, initial(5, "window=10m"))
}

func TestPrecedence(t *testing.T) {
	at := func(namespace string, created int64, invalid bool) Claimant {
		return Claimant{model.Ref{Namespace: namespace}, time.Unix(created, 0), invalid}
	}
	want := []Claimant{at("first", 8, false), at("first", 9, false), at("second", 3, false), at("unlisted", 2, false), at("first", 1, true)}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, func(a, b Claimant) int { return ComparePrecedence([]string{"first", "second"}, a, b) })
	assert.Equal(t, want, got)
}
