package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/cli/engine"
	"github.com/rouse-scaler/rouse/internal/model"
)

// checkParkedServer finds a workload whose server is seen not to take its park.
func (r *Report) checkParkedServer(s *scaledObject, n *namespaceObjects, configMaps container.ConfigMaps) {
	method := s.reading.Settings.Park
	if _, pod := n.podOf(s.Spec.ScaleTargetRef.WithDefaults()); method != "" && pod != nil && len(pod.Spec.Containers) > 0 {
		_, server := engine.Find(&pod.Spec, s.Namespace, configMaps)
		r.checkParkMethod(s.setting("park"), method, server)
	}
}

// checkParkedCommand does the same for a command of "rouse serve", which also gets that program's variables.
func (r *Report) checkParkedCommand(at Place, method model.ParkMethod, c *model.Command) {
	words := slices.DeleteFunc(slices.Clone(c.Args), func(word string) bool { return strings.Contains(word, model.PortVariable) })
	r.checkParkMethod(at, method, engine.Detect("", container.Invocation{Command: words, UnreadSources: []string{"the environment"}}))
}

func (r *Report) checkParkMethod(at Place, method model.ParkMethod, server *engine.Server) {
	if err := server.CheckPark(method); err != nil {
		r.add(Error, at, err.Error(), "start the server so that it can be parked, or remove park")
	}
}

// checkCards warns of each pool in which a model parks, but whose pods seem not to share a
// card. A parked pod keeps its claim on a GPU, which only the pods on that card can then use.
func (r *Report) checkCards(subjects []*scaledObject, locate func(*scaledObject) placement) {
	type poolID struct{ install, name string }
	idOf := func(s *scaledObject) poolID { return poolID{s.rouse.Namespace, s.reading.Settings.Pool} }
	checked := map[poolID]bool{}
	for _, s := range subjects {
		id := idOf(s)
		pool, known := s.rouse.Config.Models.Pools.Find(id.name)
		if s.reading.Settings.Park == "" || checked[id] || known && pool.MaxParked == 0 {
			continue
		}
		checked[id] = true
		members := slices.DeleteFunc(slices.Clone(subjects), func(other *scaledObject) bool { return idOf(other) != id })
		if len(members) < 2 {
			continue
		}
		placements := make([]placement, len(members))
		for i, member := range members {
			placements[i] = locate(member)
		}
		const how = "the same resourceClaimName, or one time-sliced node with one GPU"
		if why := whyApart(placements); why != "" {
			r.add(Warning, s.setting("park"), fmt.Sprintf("the models of pool %s seem not to share a card, so a parked pod would keep the next from its GPU: %s", id.name, why),
				"give the pool's pods "+how+"; or remove park")
		} else if !together(placements) {
			r.add(Note, s.setting("park"), fmt.Sprintf("could not tell whether the models of pool %s share a card, which parking needs", id.name),
				"nothing if they do; else give their pods "+how)
		}
	}
}
