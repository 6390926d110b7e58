package memory

import (
	"cmp"
	"time"
)

const (
	// brisk is the time within which an ordinary upload is not thought slow.
	brisk = 5 * time.Second
	// smallWaiter is the most that a request can hold and not age while it waits for the turn.
	smallWaiter = 256 << 10
)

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
	staged := b.staged
	staged[a.owner.stage] += n
	// A request on a pod goes last, since its work would be lost.
	from := arriving
	if staged[running] > b.total-b.total/8 || staged[arriving]+staged[held] == 0 {
		from = running
	} else if staged[held] > staged[arriving] {
		from = held
	}
	id := b.largest(from, a.owner, n)
	switch o := b.owners[id]; {
	case o == nil || id == a.owner && from != arriving:
		return a
	case from == arriving:
		return o.slowest(a, id == a.owner, n, now)
	default:
		return o.accounts.Back().Value.(*Account) // The newest has the least to lose.
	}
}

// largest returns the owner that holds the most at a stage, as if asker had n bytes
// more. It is of the tenant that holds the most there, over however many models.
func (b *Budget) largest(at stage, asker ownerID, n int64) ownerID {
	byOwner := map[ownerID]int64{}
	for id, o := range b.owners {
		if id.stage == at {
			byOwner[id] = o.used
		}
	}
	if asker.stage == at {
		byOwner[asker] += n
	}
	byTenant := map[string]int64{}
	for id, used := range byOwner {
		byTenant[id.tenant] += used
	}

	largest := asker
	for id, used := range byOwner {
		excess := cmp.Or(byTenant[id.tenant]-byTenant[largest.tenant], used-byOwner[largest])
		if excess > 0 {
			largest = id
		}
	}
	return largest
}

// slowest returns the upload that has held the most for the longest. Size alone
// would let many small uploads that stall shut out a larger one that does not.
// a wants n bytes more, and may be the one only if it is the owner's.
func (o *owner) slowest(a *Account, owned bool, n int64, now time.Time) (worst *Account) {
	cost := func(c *Account, bytes int64) float64 {
		age := now.Sub(cmp.Or(c.since, now))
		byteSeconds := float64(bytes) * (age + time.Millisecond).Seconds()
		if a.budget.ordinary(bytes) && age < brisk {
			return byteSeconds * 1e-9 // These go last.
		}
		return byteSeconds
	}
	most := -1.0
	if owned {
		worst, most = a, cost(a, a.used+n)
	}
	for e := o.accounts.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*Account); cost(c, c.used) > most {
			worst, most = c, cost(c, c.used)
		}
	}
	return worst
}
