package scaledobject

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	officeHours = `{type: cron, metadata: {timezone: Asia/Tokyo, start: "0 9 * * *", end: "0 17 * * *", desiredReplicas: "2"}}`
	stabilized  = "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}"
)

func readWith(t *testing.T, direct bool, fields, settings, other string) *Reading {
	var spec Spec
	text := fmt.Sprintf("{triggers: [{type: external-push, metadata: {scalerAddress: rouse, %s}}, %s], %s}", settings, other, fields)
	require.NoError(t, yaml.Unmarshal([]byte(text), &spec))
	spec.ScaleTargetRef.Name = "m"
	defaults := model.StandardDefaults
	defaults.Pools, defaults.DirectScaleDown = model.Pools{{Name: "main", GPUs: model.OneGPU}}, direct
	r := spec.Read("ns", "", Claims{"rouse"}, defaults)
	require.NoError(t, r.Err())
	return r
}

func TestCronTriggerIsAScheduleInItsOwnZone(t *testing.T) {
	o := model.Orders{Schedules: readWith(t, false, "", "", officeHours).Schedules}
	for hour, want := range map[int]int{0: 2, 7: 2, 8: 0, 23: 0} {
		assert.Equal(t, want, o.Scheduled(time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC), 0), hour)
	}
}

func TestWhatIsLeftToKEDA(t *testing.T) {
	all := model.ScaleDown{ToZero: true, Some: model.ByCost, Stabilization: time.Minute}
	with := func(some model.Removal, stabilization time.Duration) model.ScaleDown {
		return model.ScaleDown{ToZero: true, Some: some, Stabilization: stabilization}
	}
	for _, tc := range []struct {
		fields, settings, other string
		want                    model.ScaleDown
		warning                 string
	}{
		{stabilized, "pool: main", officeHours, all, ""},
		{stabilized + ", scaleTargetRef: {kind: StatefulSet}", "", "", with(model.ByOrdinal, time.Minute), ""},
		{"maxReplicaCount: 1", "pool: main", "", with(model.NoRemoval, 5*time.Minute), ""},
		{
			"", "", "",
			model.ScaleDown{ToZero: true, Some: model.ByCost, ByHPA: true, Stabilization: 5 * time.Minute}, "",
		},
		{stabilized, "via: service", "", with(model.NoRemoval, time.Minute), ""},
		{stabilized + ", scaleTargetRef: {kind: Rollout}", "", "", with(model.NoRemoval, time.Minute), ""},
		{stabilized, "", "{type: prometheus}", model.ScaleDown{}, ""},
		{"advanced: {scalingModifiers: {formula: a+b}}", "", officeHours, model.ScaleDown{}, ""},
		{stabilized, "", `{type: cron, metadata: {timezone: UTC, start: "TZ=UTC"}}`, model.ScaleDown{}, "start: "},
	} {
		r := readWith(t, true, tc.fields, tc.settings, tc.other)
		assert.Equal(t, tc.want, r.ScaleDown, "%+v", tc)
		if tc.warning == "" {
			assert.Empty(t, r.Warnings)
		} else {
			assert.Contains(t, fmt.Sprint(r.Warnings), tc.warning)
		}
	}
}

func TestPooledObjectWithAnotherTriggerGetsAWarning(t *testing.T) {
	const quick = "pollingInterval: 1, cooldownPeriod: 3, maxReplicaCount: 1"
	assert.Empty(t, readWith(t, false, quick, "pool: main", officeHours).Warnings)
	assert.Empty(t, readWith(t, false, quick, "", "{type: cpu}").Warnings)
	assert.Contains(t, fmt.Sprint(readWith(t, false, quick, "pool: main", "{type: cpu}").Warnings), "cpu trigger wants, so the model may take GPUs")
}

func TestCachedMetricsLeaveTheRemovalToTheHPA(t *testing.T) {
	var spec Spec
	require.NoError(t, yaml.Unmarshal([]byte("{"+stabilized+", triggers: [{type: external-push, useCachedMetrics: true, metadata: {scalerAddress: rouse}}]}"), &spec))
	defaults := model.StandardDefaults
	defaults.DirectScaleDown = true
	r := spec.Read("ns", "", Claims{"rouse"}, defaults)
	assert.True(t, r.ScaleDown.ByHPA)
	assert.Contains(t, fmt.Sprint(r.Warnings), "remove useCachedMetrics")
}

func TestScheduleWhoseDayNeverComesIsNotFollowed(t *testing.T) {
	for times, want := range map[[2]string]string{
		{"0 8 * * *", "0 18 30 2 *"}: `end: "0 18 30 2 *": that day never comes`,
		{"0 8 31 4 *", "0 18 * * *"}: `start: "0 8 31 4 *": that day never comes`,
		{"0 8 * * *", "0 18 29 2 *"}: "<nil>",
	} {
		metadata := map[string]string{"timezone": "UTC", "desiredReplicas": "1", "start": times[0], "end": times[1]}
		_, err := parseSchedule(Trigger{Type: "cron", Metadata: metadata})
		assert.Equal(t, want, fmt.Sprint(err))
	}
}
