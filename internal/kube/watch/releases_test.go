package watch

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestReleasedOrdersAreRead(t *testing.T) {
	data, err := os.ReadFile("../../../test/releases/testdata/f50adf9/annotations.json")
	require.NoError(t, err)
	var annotations map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &annotations))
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
