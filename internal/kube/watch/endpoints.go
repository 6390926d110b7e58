package watch

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// findPods reads a model's pods from its Service's EndpointSlices. svc is nil
// if the Service does not exist.
func findPods(ref model.Ref, s *model.Settings, svc *service, parts []*cached[endpointSlice]) (catalog.Status, error) {
	// A dual-stack pod is in a slice of each family. IPv4 sorts first, and wins.
	slices.SortFunc(parts, func(a, b *cached[endpointSlice]) int {
		return cmp.Or(cmp.Compare(a.value.AddressType, b.value.AddressType), cmp.Compare(a.Name, b.Name))
	})
	chosen, err := choosePort(ref, s.Port, svc, parts)
	if err != nil {
		return catalog.Status{}, err
	}
	h2c := chosen.AppProtocol == "kubernetes.io/h2c"

	var w catalog.Status
	seen := map[string]bool{}
	for _, part := range parts {
		slice := part.value
		i := slices.IndexFunc(slice.Ports, func(p port) bool { return p.Name == chosen.Name && p.Port > 0 })
		if i < 0 || slice.AddressType == "FQDN" {
			continue
		}
		for _, e := range slice.Endpoints {
			if len(e.Addresses) == 0 {
				continue
			}
			addr := net.JoinHostPort(e.Addresses[0], strconv.Itoa(slice.Ports[i].Port))
			switch id := cmp.Or(e.TargetRef.Name, addr); {
			case e.Conditions.Terminating:
				w.Counts.Terminating++
			case !seen[id] && !seen[addr]:
				seen[id], seen[addr] = true, true
				w.Pods = append(w.Pods, catalog.Pod{Name: id, Addr: addr, State: e.state(), H2C: h2c})
			}
		}
	}
	w.Replicas, w.Counts.Ready = len(w.Pods), w.Ready()
	if s.ViaService {
		w.Service = catalog.Pod{Name: ref.Name, Addr: fmt.Sprintf("%s.%s.svc:%d", ref.Name, ref.Namespace, chosen.Port), State: catalog.Ready, H2C: h2c}
	}
	return w, nil
}

// choosePort returns the Service's port that want names: by its name, its
// number or its targetPort.
func choosePort(ref model.Ref, want string, svc *service, parts []*cached[endpointSlice]) (port, error) {
	var podPorts []port
	for _, part := range parts {
		podPorts = append(podPorts, part.value.Ports...)
	}
	if svc == nil && len(podPorts) == 0 {
		return port{}, fmt.Errorf("its Service %q does not exist", ref.Name)
	}
	ports := podPorts // Slices can be written by hand, with no Service.
	if svc != nil {
		ports = svc.Spec.Ports
	}
	ports = slices.DeleteFunc(slices.Clone(ports), func(p port) bool { return p.Protocol != "" && p.Protocol != "TCP" })

	tests := []func(port) bool{
		func(p port) bool { return p.Name == "http" },
		func(p port) bool { return p.Name == "serve" },
		func(port) bool { return true },
	}
	if want != "" {
		tests = []func(port) bool{
			func(p port) bool { return p.Name == want || strconv.Itoa(p.Port) == want },
			func(p port) bool { return p.TargetPort.String() == want },
		}
	}
	for _, test := range tests {
		if i := slices.IndexFunc(ports, test); i >= 0 {
			return ports[i], nil
		}
	}
	if want == "" {
		return port{}, fmt.Errorf("its Service %q has no TCP port", ref.Name)
	}
	return port{}, fmt.Errorf("its Service %q has no TCP port %q", ref.Name, want)
}
