package lease

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
)

func TestReleasedLeaseIsJoined(t *testing.T) {
	data, err := os.ReadFile("../../../test/releases/testdata/f50adf9/lease.json")
	require.NoError(t, err)
	var lease coordinationv1.Lease
	require.NoError(t, json.Unmarshal(data, &lease))
	scaler := flags("rouse-scaler", "rouse-scaler", "*")
	assert.Equal(t, lease.Name, scaler.firstName())

	scaler = flags("rouse-scaler", "other.example", "lab")
	scaler.Account = "system:serviceaccount:rouse:rouse"
	assert.Equal(t, lease.Name, leaseSet{lease.Name: &lease}.start(scaler), "whatever its flags are now")
}
