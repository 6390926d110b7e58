package chart

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTicks(t *testing.T) {
	for _, test := range []struct {
		axis   Axis
		values []float64
		want   string
	}{
		{Axis{}, []float64{12, 57}, "0 10 20 30 40 50 60"},
		{Axis{}, []float64{0.1 + 0.2}, "0 0.05 0.1 0.15 0.2 0.25 0.3"},
		{Axis{}, nil, "0 0.2 0.4 0.6 0.8 1"},
		{Axis{Tight: true}, []float64{101, 109}, "100 102 104 106 108 110"},
		{Axis{Log: true}, []float64{0.3, 70}, "0.1 1 10 100"},
		{Axis{Log: true}, []float64{0, 1, 70}, "0.1 1 10 100"},
	} {
		var got []string
		for _, tick := range test.axis.fit(test.values, 0, 1, maxSteps).ticks {
			got = append(got, format(tick))
		}
		assert.Equal(t, test.want, strings.Join(got, " "), test.values)
	}
}

func TestLogScale(t *testing.T) {
	s := Axis{Log: true}.fit([]float64{1, 100}, 200, 0, maxSteps)
	assert.InDelta(t, 100, s.place(10), 1e-9)
	assert.InDelta(t, 200, s.place(0), 1e-9)
}

func TestStyles(t *testing.T) {
	points := []Point{{X: 0, Y: 0}, {X: math.NaN()}, {X: 1, Y: 1}}
	draw := func(style Style) string { return Chart{Series: []Series{{Style: style, Points: points}}}.SVG() }
	assert.Contains(t, draw(LineOfDots), `d="M64.0 314.0L772.0 40.0"`)
	assert.Contains(t, draw(Steps), `d="M64.0 314.0H772.0V40.0"`)
	assert.Equal(t, 2, strings.Count(draw(Dots), "<circle"))
	assert.NotContains(t, draw(Dots), `fill="none"`)
}

func TestNarrowChartKeepsItsTextApartAndInside(t *testing.T) {
	const label = "30s = 1m = 2m and 7 more"
	svg := Chart{Width: 328, Series: []Series{{Style: Dots, Points: []Point{{X: 700, Y: 1}, {X: 420, Y: 1, Label: label}}}}}.SVG()
	var parsed struct {
		Texts []struct {
			X      float64 `xml:"x,attr"`
			Anchor string  `xml:"text-anchor,attr"`
			Text   string  `xml:",chardata"`
		} `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg), &parsed))
	var ticks []string
	for _, text := range parsed.Texts {
		if text.Anchor == "middle" && text.Text != "" {
			ticks = append(ticks, text.Text)
		}
	}
	assert.Equal(t, []string{"0", "500", "1000"}, ticks)
	last := parsed.Texts[len(parsed.Texts)-1]
	assert.Equal(t, []string{label, "end"}, []string{last.Text, last.Anchor})
	assert.GreaterOrEqual(t, last.X-textWidth(label), float64(left))
}

func TestNamesStayText(t *testing.T) {
	const name = `<b a="1">&`
	svg := Chart{
		Title: name, X: Axis{Label: name}, Y: Axis{Label: name + "\x00"},
		Series: []Series{{Name: name, Points: []Point{{1, 1, name}, {1, 1, "below it"}, {1, 1, "hidden by those"}}}},
	}.SVG()
	var parsed struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg), &parsed))
	assert.Equal(t, 5, strings.Count(strings.Join(parsed.Texts, " "), name))
	assert.NotContains(t, svg, "hidden")
}
