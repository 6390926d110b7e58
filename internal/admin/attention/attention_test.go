package attention

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func holding(cause wait.Cause, seconds float64) status.Model {
	return status.Model{Wait: &status.Wait{Cause: cause}, Outcomes: status.Outcomes{HoldSeconds: seconds}}
}

func TestLongWaitNeedsAttentionWhateverItsCause(t *testing.T) {
	for _, cause := range wait.Causes() {
		if got := judge(new(holding(cause, 30))); assert.NotNil(t, got, cause) {
			assert.Equal(t, cause.Advice(), got.Advice)
		}
	}
}

func TestSymptoms(t *testing.T) {
	for name, tc := range map[string]struct {
		model status.Model
		want  status.Symptom
	}{
		"a short queue":              {holding(wait.Busy, 4.9), ""},
		"a long queue":               {holding(wait.Busy, 5), status.Held},
		"a long line for the pool":   {holding(wait.Pool, 5), status.Held},
		"a short wake":               {holding(wait.Loading, 29), ""},
		"paused, and not asked for":  {holding(wait.Paused, 0), ""},
		"broken, and not asked for":  {holding(wait.CrashLoop, 0), status.Stuck},
		"a rare failure":             {status.Model{Outcomes: status.Outcomes{Ended: 100, Failed: 4}}, ""},
		"many failures":              {status.Model{Outcomes: status.Outcomes{Ended: 100, Failed: 5}}, status.Failing},
		"some long answers":          {status.Model{Outcomes: status.Outcomes{Answered: 10, Slow: 5, SilenceSeconds: 29}}, ""},
		"mostly slow answers":        {status.Model{Outcomes: status.Outcomes{Answered: 10, Slow: 6}}, status.Slow},
		"no answers":                 {status.Model{Outcomes: status.Outcomes{SilenceSeconds: 30}}, status.Slow},
		"a mistake":                  {status.Model{Error: "bad"}, status.Invalid},
		"a mistake and a long queue": {status.Model{Error: "bad", Outcomes: status.Outcomes{HoldSeconds: 9}}, status.Held},
		"a second HPA":               {status.Model{Health: &status.Health{Autoscaler: status.Condition{Detail: "two"}}}, status.Unhealthy},
		"a warning":                  {status.Model{Warnings: []string{"hm"}}, status.Unhealthy},
	} {
		var got status.Symptom
		if a := judge(&tc.model); a != nil {
			got = a.Symptom
			assert.NotEmpty(t, a.Advice, name)
		}
		assert.Equal(t, tc.want, got, name)
	}
}

func TestModelWithTheMostSufferingRequestsRanksFirst(t *testing.T) {
	models := []status.Model{{Warnings: []string{"hm"}}, {Error: "bad"}, {Outcomes: status.Outcomes{Ended: 3, Failed: 3}}, holding(wait.Busy, 60)}
	models[3].Held = 636
	Mark(models)
	for i, m := range models {
		assert.Equal(t, len(models)-i, m.Attention.Rank)
	}
}
