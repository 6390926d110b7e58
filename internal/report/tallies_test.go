package report

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

func inputTokens(id uint64, tenant string, total uint64) *reportv1.ReportRequest {
	r := arrivals("a", 1, 1)
	r.Models[0].TokensId, r.Models[0].Tokens = id, []*reportv1.Tokens{{Tenant: tenant, Input: total}}
	return r
}

func TestTokenTotalsMayComeLateOrStartAgain(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	for _, r := range []*reportv1.ReportRequest{
		inputTokens(1, "x", 30), inputTokens(1, "x", 10), inputTokens(1, "x", 30),
		inputTokens(1, "y", 7), inputTokens(2, "x", 5), arrivals("a", 2, 1),
	} {
		g.record(r, start)
	}
	want := model.Tallies{"x": {Tokens: model.Tokens{Input: 35}}, "y": {Tokens: model.Tokens{Input: 7}}}
	assert.Equal(t, want, g.Tallies(llama.Key))
}

func TestTenantsBeyondTheBoundAreSummedTogether(t *testing.T) {
	g := NewAggregator(AggregatorConfig{OnChange: func(model.Key) {}})
	for i := range model.MaxTallies + 5 {
		g.record(inputTokens(1, strconv.Itoa(i), 1), start)
	}
	g.record(inputTokens(1, "0", 2), start)
	got := g.Tallies(llama.Key)
	assert.Len(t, got, model.MaxTallies+1)
	assert.Equal(t, []uint64{2, 5}, []uint64{got["0"].Input, got[model.OtherTenants].Input})
}
