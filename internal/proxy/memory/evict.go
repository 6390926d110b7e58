package memory

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// brisk is the time within which an ordinary upload is not thought slow.
const brisk = 5 * time.Second

// crowded returns the use above which requests must give way.
func (b *Budget) crowded() int64 { return b.total - b.total/16 }

// ordinary reports whether a request's memory is small beside the budget.
func (b *Budget) ordinary(bytes int64) bool { return bytes <= b.total/256 }

// makeRoom evicts requests until n more bytes will not crowd the budget, and
// reports whether it could. It stops when a is the next that would have to go.
// It does not count on the stuck bytes of requests that were evicted before.
func (b *Budget) makeRoom(a *Account, n, stuck int64) bool {
	if a.used+n > b.total {
		return false
	}
	for b.used-b.leaving+stuck+n > max(b.crowded(), a.used+n) {
		victim := b.victim(a, n, time.Now())
		if victim == a {
			return false
		}
		victim.file(-victim.used, 0)
		victim.evicted, b.leaving = true, b.leaving+victim.used
		victim.holder.Evict()
	}
	return true
}

// victim returns the request that gives way, as if a had the n bytes that it wants.
func (b *Budget) victim(a *Account, n int64, now time.Time) *Account {
	key, most := a.key, n
	if own := b.owners[a.key]; own != nil {
		most += own.used
	}
	for k, o := range b.owners {
		if o.used > most {
			key, most = k, o.used
		}
	}
	switch o := b.owners[key]; {
	case o == nil:
		return a
	case key == model.Key{}:
		return o.slowest(a, n, now)
	case key == a.key && a.place == nil:
		return a
	default:
		// The newest has waited least, and is the least likely to be on a pod.
		return o.accounts.Back().Value.(*Account)
	}
}

// slowest returns the upload that has held the most for the longest. Size alone
// would let many small uploads that stall shut out a larger one that does not.
func (o *owner) slowest(a *Account, n int64, now time.Time) (worst *Account) {
	cost := func(c *Account, bytes int64) float64 {
		age := now.Sub(cmp.Or(c.since, now))
		byteSeconds := float64(bytes) * (age + time.Millisecond).Seconds()
		if a.budget.ordinary(bytes) && age < brisk {
			return byteSeconds * 1e-9 // These go last.
		}
		return byteSeconds
	}
	most := -1.0
	if a.key == (model.Key{}) {
		worst, most = a, cost(a, a.used+n)
	}
	for e := o.accounts.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*Account); cost(c, c.used) > most {
			worst, most = c, cost(c, c.used)
		}
	}
	return worst
}
