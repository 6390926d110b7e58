package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

func TestOnlyAWorkloadsOwnPodsAreParked(t *testing.T) {
	own := catalog.Pod{Name: "own", State: catalog.Ready}
	servers, _ := callable(&catalog.Status{
		Pods:  []catalog.Pod{{Name: "foreign", State: catalog.Ready}, own, {Name: "loading"}},
		Owned: []catalog.OwnedPod{{Name: "own"}, {Name: "loading"}},
	})
	assert.Equal(t, []catalog.Pod{own}, servers)
}
