package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func annotated(object, annotations string) string {
	return strings.Replace(object, `"metadata":{`, `"metadata":{"annotations":{`+annotations+"},", 1)
}

func TestOrderToSleepCountsFromWhenItIsSeen(t *testing.T) {
	s := still{}
	s.addModel("m", 1, "")
	plain := s["scaledobjects"][0]
	sleep := func(at string) string { return annotated(plain, fmt.Sprintf(`"rouse/sleep":%q`, at)) }
	s["scaledobjects"][0] = sleep("1999-01-01T00:00:00Z")
	s.run(t, func(c *running) {
		assert.Equal(t, 1999, c.workload("m").Orders.SleptAt.Year(), "one that is found at the start has only its own time")

		seen := time.Now()
		c.send("scaledobjects", "MODIFIED", sleep("1999-06-01T00:00:00Z"))
		assert.WithinDuration(t, seen, c.workload("m").Orders.SleptAt, 0)

		c.settle()
		c.send("scaledobjects", "MODIFIED", strings.Replace(sleep("1999-06-01T00:00:00Z"), `"spec":{`, `"spec":{"maxReplicaCount":2,`, 1))
		assert.WithinDuration(t, seen, c.workload("m").Orders.SleptAt, 0, "an edit does not renew it")
	})
}

func TestOrderThatCannotBeReadGetsAWarning(t *testing.T) {
	s := still{}
	s.addModel("m", 0, "")
	s["scaledobjects"][0] = annotated(s["scaledobjects"][0], `"rouse/wake-until":"tomorrow","rouse/wake-replicas":"-1"`)
	w := s.awaitStartup(t, "m")
	assert.False(t, w.Orders.MayWake(time.Time{}))
	assert.Regexp(t, `wake-replicas: "-1".*wake-until: "tomorrow"`, fmt.Sprint(w.Warnings))
}
