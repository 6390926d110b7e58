package model

// Tokens is what model servers have counted for one answer, or for many.
type Tokens struct {
	Input, Output uint64
	Cached        uint64 // The part of Input that came from a cache.
}

// A Tally is what one tenant has used of a model.
type Tally struct {
	Tokens
	// Answers counts those that have tokens.
	// WithoutUsage counts those of them whose tokens are missing, in whole or in part.
	Answers, WithoutUsage uint64
	// Requests counts all that have ended. Failed and Remote are parts of that.
	Requests, Failed, Remote uint64
	// GPUMicros is its share of the pods' GPUs while it had requests on them, in microseconds of one GPU.
	GPUMicros uint64
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(o Tally) Tally { return t.combine(o, func(a, b uint64) uint64 { return a + b }) }

// Beyond returns what t has more than o, in each figure.
func (t Tally) Beyond(o Tally) Tally {
	return t.combine(o, func(a, b uint64) uint64 { return a - min(a, b) })
}

func (t Tally) combine(o Tally, op func(a, b uint64) uint64) Tally {
	return Tally{
		Tokens:       Tokens{op(t.Input, o.Input), op(t.Output, o.Output), op(t.Cached, o.Cached)},
		Answers:      op(t.Answers, o.Answers),
		WithoutUsage: op(t.WithoutUsage, o.WithoutUsage),
		Requests:     op(t.Requests, o.Requests),
		Failed:       op(t.Failed, o.Failed),
		Remote:       op(t.Remote, o.Remote),
		GPUMicros:    op(t.GPUMicros, o.GPUMicros),
	}
}

const (
	// MaxTallies bounds the tenants that one model's use is counted by. The key
	// file is no bound, since each reload may bring new names.
	MaxTallies = 1000
	// OtherTenants stands for all that come after those.
	OtherTenants = "(other)"
	// IdleTenant has the time that replicas spend with no request.
	IdleTenant = "(idle)"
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
