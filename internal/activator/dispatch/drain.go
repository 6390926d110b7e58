package dispatch

import (
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// SetNotice starts or ends a drain. Requests that are held keep their place for when it is over.
func (d *Dispatcher[T]) SetNotice(notice model.Notice) {
	d.notice = notice
	d.updateStates()
}

// Notice returns the current notice.
func (d *Dispatcher[T]) Notice() model.Notice { return d.notice }

func (d *Dispatcher[T]) variantDrains(p *Pod) bool {
	return slices.Contains(d.notice.DrainingVariants, p.Variant)
}

// Drained reports whether a drain is under way, and its pods have nothing left to do.
func (d *Dispatcher[T]) Drained() bool {
	if d.notice.Draining {
		return d.inFlight+d.visits == 0
	}
	finishing := func(p *Pod) bool { return !p.idle() && d.variantDrains(p) }
	return len(d.notice.DrainingVariants) > 0 && !slices.ContainsFunc(d.pods, finishing)
}

// Loads returns the pods that have requests or are to be drained, by name.
func (d *Dispatcher[T]) Loads() map[string]model.PodLoad {
	if d.inFlight+d.visits == 0 && d.notice.DrainingPods == nil {
		return nil
	}
	loads := map[string]model.PodLoad{}
	for _, name := range d.notice.DrainingPods {
		loads[name] = model.PodLoad{Draining: true}
	}
	for _, p := range d.pods {
		if load := loads[p.Name]; !p.idle() {
			load.Open += p.open + p.visits
			loads[p.Name] = load
		}
	}
	return loads
}

// DrainedPods returns those of the notice that have no request left.
func (d *Dispatcher[T]) DrainedPods() (names []string) {
	for _, name := range d.notice.DrainingPods {
		if !slices.ContainsFunc(d.pods, func(p *Pod) bool { return p.Name == name && !p.idle() }) {
			names = append(names, name)
		}
	}
	return names
}
