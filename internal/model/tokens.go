package model

// Tokens is what model servers have counted for one answer, or for many.
type Tokens struct {
	Input, Output uint64
	Cached        uint64 // The part of Input that came from a cache.
}

// A Tally is the tokens of some answers.
type Tally struct {
	Tokens
	Answers uint64
	// WithoutUsage counts the answers whose tokens are missing, in whole or in part.
	WithoutUsage uint64
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{Tokens{t.Input + o.Input, t.Output + o.Output, t.Cached + o.Cached}, t.Answers + o.Answers, t.WithoutUsage + o.WithoutUsage}
}

// Beyond returns what t has more than o, in each figure.
func (t Tally) Beyond(o Tally) Tally {
	more := func(a, b uint64) uint64 { return a - min(a, b) }
	return Tally{
		Tokens{more(t.Input, o.Input), more(t.Output, o.Output), more(t.Cached, o.Cached)},
		more(t.Answers, o.Answers), more(t.WithoutUsage, o.WithoutUsage),
	}
}

const (
	// MaxTallies bounds the tenants that one model's tokens are counted by. The key
	// file is no bound, since each reload may bring new names.
	MaxTallies = 1000
	// OtherTenants stands for all that come after those.
	OtherTenants = "(other)"
)

// Tallies has one model's tally for each tenant.
type Tallies map[string]Tally

// Add adds to a tenant's tally.
func (ts Tallies) Add(tenant string, more Tally) {
	old, known := ts[tenant]
	if !known && len(ts) >= MaxTallies {
		tenant, old = OtherTenants, ts[OtherTenants]
	}
	ts[tenant] = old.Plus(more)
}
