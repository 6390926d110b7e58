package kube

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rouse-scaler/rouse/internal/model"
)

// readReleased decodes what the release f50adf9 wrote to a cluster.
func readReleased[T any](t *testing.T, name string) (value T) {
	data, err := os.ReadFile("../../test/releases/testdata/f50adf9/" + name)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

func TestReleasedOrdersAreRead(t *testing.T) {
	annotations := readReleased[map[string]json.RawMessage](t, "annotations.json")
	for name, want := range map[string]model.Orders{
		"woken": {WakeUntil: time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC), WakeReplicas: 2},
		"slept": {SleptAt: time.Date(1999, 12, 30, 9, 30, 0, 25e7, time.UTC), WakeReplicas: 1},
	} {
		s := still{}
		s.addModel(name, 0, "")
		s["scaledobjects"][0] = annotated(s["scaledobjects"][0], strings.Trim(string(annotations[name]), "{}"))
		w := s.awaitStartup(t, name)
		assert.Equal(t, want, w.Orders, name)
		assert.Empty(t, w.Warnings, name)
	}
}

func TestReleasedLeaseIsJoined(t *testing.T) {
	lease := readReleased[coordinationv1.Lease](t, "lease.json")
	scaler := flags("rouse-scaler", "rouse-scaler", "*")
	assert.Equal(t, lease.Name, scaler.firstName())

	scaler = flags("rouse-scaler", "other.example", "lab")
	scaler.Account = "system:serviceaccount:rouse:rouse"
	assert.Equal(t, lease.Name, leaseSet{lease.Name: &lease}.start(scaler), "whatever its flags are now")
}
