package trace

import (
	"errors"
	"math"
)

// This file keeps each request's tokens, for a replay whose pods take their time by them.

// tokens returns those in and out, if they are wanted.
func (b *builder) tokens(r *row) (counts [2]int32, _ error) {
	for i, of := range [...]role{inputRole, outputRole} {
		if !b.opts.Tokens || absent(r.values[of]) {
			continue
		}
		n, err := b.numbers.parse(r.values[of], true)
		if err != nil || n < 0 || n > math.MaxInt32 {
			return counts, r.valueError(of, errTokens)
		}
		counts[i] = int32(n)
		b.use(r, of)
	}
	return counts, nil
}

// fillTokens gives each request that has none, such as one that failed, the mean of the others.
func (t *Trace) fillTokens() error {
	var input, output, count int64
	for _, r := range t.Requests {
		if r.hasTokens() {
			input += int64(r.Input)
			output += int64(r.Output)
			count++
		}
	}
	if count == 0 {
		return errors.New("--engine needs each request's tokens, and the log has none; " +
			"name their columns with --column input=NAME and --column output=NAME")
	}
	for i := range t.Requests {
		if r := &t.Requests[i]; !r.hasTokens() {
			r.Input = int32(input / count)
			r.Output = int32(output / count)
		}
	}
	return nil
}

func (r Request) hasTokens() bool { return r.Input > 0 || r.Output > 0 }
