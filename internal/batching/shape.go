package batching

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Shape is how quick an engine is, and how much it can hold.
type Shape struct {
	// Step is what any step takes. It grows by Prompt for each prompt token that it reads, by
	// Request for each request that it gives a token, and by Context for each token that those have.
	Step, Prompt, Request, Context time.Duration
	// Slots is the most requests that it runs. Memory, unless zero, is the most tokens that they may come to.
	Slots, Memory int
}

// StepTime returns how long a step takes.
func (s Shape) StepTime(promptTokens, requests, contextTokens int) time.Duration {
	return s.Step + time.Duration(promptTokens)*s.Prompt + time.Duration(requests)*s.Request +
		time.Duration(contextTokens)*s.Context
}

// Alone returns the time to the first token and for each further one, of a request that has the engine to itself.
func (s Shape) Alone(input, output int) (ttft, tpot time.Duration) {
	laterSteps := max(input-1, 0) / promptBudget
	return s.StepTime(input, 0, 0) + time.Duration(laterSteps)*s.Step, s.StepTime(0, 1, input+output/2)
}

// Shapes are some that are like real servers. The coefficients of the first two are adapted from
// those that BLIS 0.7.10 (Apache-2.0) has fitted to vLLM. The others are guesses.
var Shapes = map[string]Shape{
	"vllm":       {7_052_000, 19_540, 25_430, 40, 256, 900_000},
	"vllm-large": {13_578_000, 39_440, 27_320, 76, 256, 250_000},
	"vllm-tight": {30_000_000, 150_000, 100_000, 400, 256, 40_000},
	"llama":      {12_000_000, 400_000, 3_000_000, 0, 4, 131_072},
	"ollama":     {12_000_000, 400_000, 3_000_000, 0, 1, 131_072},
}

// ParseShape reads a comma list: the name of one of Shapes, fields such as step=20ms, or a name and then fields.
func ParseShape(text string) (Shape, error) {
	items := strings.Split(text, ",")
	s, named := Shapes[strings.TrimSpace(items[0])]
	if named {
		items = items[1:]
	}
	setters := map[string]func(string) error{
		"step":    model.Into(&s.Step, parseTime),
		"prompt":  model.Into(&s.Prompt, parseTime),
		"request": model.Into(&s.Request, parseTime),
		"context": model.Into(&s.Context, parseTime),
		"slots":   model.Into(&s.Slots, model.ParseCount),
		"memory":  model.Into(&s.Memory, model.ParseCount),
	}
	for _, item := range items {
		key, value, isField := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		switch {
		case !isField:
			return Shape{}, fmt.Errorf("want one of %s, or fields such as step=20ms,slots=8", ShapeNames())
		case setters[key] == nil:
			return Shape{}, fmt.Errorf("%s: %w", key, model.UnknownKey(key, slices.Sorted(maps.Keys(setters))))
		}
		if err := setters[key](strings.TrimSpace(value)); err != nil {
			return Shape{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	if s.Step == 0 {
		return Shape{}, errors.New("want the time of a step, such as step=20ms")
	}
	const usualSlots = 256
	s.Slots = cmp.Or(s.Slots, usualSlots)
	return s, nil
}

// String returns what ParseShape reads.
func (s Shape) String() string {
	for name, known := range Shapes {
		if s == known {
			return name
		}
	}
	text := fmt.Sprintf("step=%v,prompt=%v,request=%v,context=%v,slots=%d",
		s.Step, s.Prompt, s.Request, s.Context, s.Slots)
	if s.Memory > 0 {
		text += fmt.Sprint(",memory=", s.Memory)
	}
	return text
}

// ShapeNames lists those of Shapes.
func ShapeNames() string { return strings.Join(slices.Sorted(maps.Keys(Shapes)), ", ") }

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > time.Minute {
		return 0, errors.New("want a time with its unit, of at most a minute, such as 20ms or 40us")
	}
	return d, nil
}
