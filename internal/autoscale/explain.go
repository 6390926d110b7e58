package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Standing is who has a pool, and who waits for it.
type Standing struct {
	model.Pool
	Granted model.GPUs
	Holders []Holder
	Waiting []*catalog.Object // The next first.
}

// A Holder is an object that has room in a pool.
type Holder struct {
	*catalog.Object
	GPUs     model.GPUs
	Draining bool
}

// Standings describes every pool as of the decision in force.
func (a *Arbiter) Standings(t *catalog.Table) []Standing {
	var standings []Standing
	for _, pool := range t.Pools() {
		s := Standing{Pool: pool}
		for gang := range t.Gangs() {
			seat, waits := a.Seat(gang), false
			for _, o := range gang {
				if o.Settings.Pool != pool.Name {
					continue
				}
				waits = seat.Turn > 0
				if gpus := model.GPUs(seat.Replicas[o.Ref.Name]) * o.Settings.GPUs; gpus > 0 {
					s.Granted, s.Holders = s.Granted+gpus, append(s.Holders, Holder{o, gpus, seat.Draining})
				}
			}
			if waits {
				s.Waiting = append(s.Waiting, gang[0])
			}
		}
		slices.SortStableFunc(s.Waiting, func(x, y *catalog.Object) int { return cmp.Compare(a.Seat(x.Gang).Turn, a.Seat(y.Gang).Turn) })
		standings = append(standings, s)
	}
	return standings
}

// holds returns what activators must know of the models that wait or give way.
func (a *Arbiter) holds(t *catalog.Table) map[model.Key]model.Hold {
	holds := map[model.Key]model.Hold{}
	standings := a.Standings(t)
	for gang := range t.Gangs() {
		root, seat := gang[0], a.Seat(gang)
		note := a.Explain(gang, standings)
		if note == "" && !seat.Paused() || !root.Live() {
			continue
		}
		hold := a.Hold(root)
		hold.Note = note
		holds[root.Key()] = hold
	}
	return holds
}

// Hold returns where the new requests for o's model must not go, with no note.
func (a *Arbiter) Hold(o *catalog.Object) model.Hold {
	var leaving []string
	for _, v := range o.Variants {
		if v.Gang != nil && a.Seat(v.Gang).Paused() {
			leaving = append(leaving, v.Ref.Name)
		}
	}
	if leaving != nil && !slices.ContainsFunc(o.Variants, a.stays) {
		return model.Hold{Paused: true}
	}
	return model.Hold{Leaving: leaving}
}

// Explain says why a gang has no room, or is about to lose it; else "". The
// text is fit for its clients: it names only models of its own namespace.
func (a *Arbiter) Explain(gang catalog.Gang, standings []Standing) string {
	seat, pool := a.Seat(gang), gang.Terms().Pool
	if time.Now().Before(seat.RetryAt) {
		return fmt.Sprintf("it was not ready within wakeTimeout and gave its room in pool %s back; it may try again at %s",
			pool, seat.RetryAt.UTC().Format(time.RFC3339))
	}
	i := slices.IndexFunc(standings, func(s Standing) bool { return s.Name == pool })
	if i < 0 || seat.Turn == 0 && !seat.Draining {
		return ""
	}
	name := func(o *catalog.Object) string {
		if o.Ref.Namespace != gang[0].Ref.Namespace {
			return "a model of another namespace"
		}
		return o.Settings.Model
	}

	const mostNamed = 5
	s, text := standings[i], "it is giving up its room in pool "+pool
	if !seat.Draining {
		var holders []string
		for _, h := range s.Holders {
			if !slices.Contains(holders, name(h.Object)) {
				holders = append(holders, name(h.Object))
			}
		}
		if len(holders) > mostNamed {
			holders = append(holders[:mostNamed], "others")
		}
		text = fmt.Sprintf("it is number %d in line for pool %s, which is held by %s",
			seat.Turn, pool, cmp.Or(strings.Join(holders, ", "), "pods that are stopping"))
	}
	if len(s.Waiting) > 0 {
		text += "; next is " + name(s.Waiting[0])
	}
	return text
}
