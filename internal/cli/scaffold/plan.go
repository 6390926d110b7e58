package scaffold

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/engine"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const usualMaxReplicas = 4

// Options are the flags of "rouse init". Each may be zero.
type Options struct {
	ScalerAddress string
	MinReplicas   *int
	MaxReplicas   int
	// Settings replace those that are worked out. An empty value leaves one out.
	Settings map[string]string
}

// A Plan is the objects to apply, and notes for the user.
type Plan struct {
	Namespace, Name          string
	Target                   scaledobject.Target
	MinReplicas, MaxReplicas int
	// IdleReplicas is set only to keep that of an existing ScaledObject.
	IdleReplicas *int
	// The timers are in seconds.
	Polling, Cooldown, Stabilization int
	Address                          string
	Settings                         map[string]string
	// Service is set if the pods have none.
	Service *Service
	Notes   []string

	// manifests is the YAML that is printed.
	manifests []byte
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// NewPlan works out a plan. It is idempotent: once the plan is applied, the same
// options give it again, whatever size the workload has by then.
func NewPlan(res *Resources, rouse *installed.Install, opts Options) (*Plan, error) {
	p := &Plan{
		Namespace: res.Deployment.Namespace, Name: shorten(res.Target.Name, scaledobject.MaxNameLength), Target: res.Target, Notes: slices.Clone(res.Notes),
		Address: cmp.Or(opts.ScalerAddress, rouse.ScalerAddress()), Settings: map[string]string{},
	}
	existing, err := p.adopt(res, rouse.Config.Claims)
	if err != nil {
		return nil, err
	}
	if err := p.setReplicaBounds(res, existing, opts); err != nil {
		return nil, err
	}

	c, server := engine.Find(&res.Deployment.Spec.Template.Spec, p.Namespace, res.ConfigMaps)
	if routed := opts.Settings["hosts"]+opts.Settings["pathPrefix"] != ""; routed && server.Engine == "" && gpusOf(res) == 0 {
		if opts.Settings["model"] == "" {
			p.notef("it does not look like a model server, so it is a plain service: not listed, and with no route refused; --set model=NAME makes it a model")
		}
	} else {
		p.setModelName(server, opts.Settings)
	}
	if err := p.setService(res, c, server, opts.Settings["service"]); err != nil {
		return nil, err
	}
	if server.MostRequests > 0 {
		p.Settings["maxConcurrency"] = strconv.Itoa(server.MostRequests)
	}
	if server.ContextLength > 0 {
		p.Settings["contextLength"] = strconv.Itoa(server.ContextLength)
	}
	if server.PrefixCache && opts.Settings["via"] != "service" {
		p.Settings["affinity"] = "prefix"
	}
	if opts.Settings["follows"] != "" { // A role takes no traffic.
		maps.DeleteFunc(p.Settings, func(key, _ string) bool { return model.IsTrafficKey(key) })
	}
	if opts.Settings["pool"] == "" {
		p.Settings["idleTimeout"] = "5m"
	} else {
		p.joinPool(res)
	}
	maps.Copy(p.Settings, opts.Settings)
	if _, stated := opts.Settings["park"]; server.CanSleep && !stated {
		p.offerParking(rouse)
	}
	maps.DeleteFunc(p.Settings, func(_, value string) bool { return value == "" })
	if err := server.CheckPark(model.ParkMethod(p.Settings["park"])); err != nil {
		return nil, fmt.Errorf("%w; mend that, or give --set park= to leave it out", err)
	}
	settings, _ := model.Parse(p.Settings, model.Target{}, rouse.Config.Models) // validate reports what is wrong.
	p.setTimers(settings, rouse.Config.DirectScaleDown)

	p.noteStatedCapacity(settings)
	p.noteRefusedAliases(server)
	p.noteCutStreams(res, c, server)
	if strings.Contains(res.Deployment.Annotations[corev1.LastAppliedConfigAnnotation], `"replicas":`) && p.Target.IsDeployment() {
		p.notef("take replicas out of the Deployment's manifest, or each apply of it will undo KEDA's work")
	}
	if err := p.render(existing); err != nil {
		return nil, err
	}
	return p, p.validate(rouse, existing)
}

// noteStatedCapacity tells of a capacity that the user has not chosen, and that Rouse will not measure.
func (p *Plan) noteStatedCapacity(s model.Settings) {
	byDefault := s.CapacityRPS > 0 && p.Settings["capacityRPS"] == "" && s.PodMetric == "" && s.Follows == ""
	if byDefault && p.MaxReplicas > 1 {
		p.notef("a replica is taken to serve %g req/s; give --set capacityRPS=N if it serves another number",
			s.CapacityRPS)
	}
}

// shorten cuts a name that would be refused as too long. A checksum keeps apart those that start alike.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.TrimRight(name[:limit-len(sum)], ".-") + sum
}

// adopt returns the target's existing ScaledObject, if any, which the plan will
// replace. It refuses one that has an owner, or a trigger other than Rouse's and schedules.
func (p *Plan) adopt(res *Resources, claims scaledobject.Claims) (*Existing, error) {
	i := slices.IndexFunc(res.ScaledObjects, func(o Existing) bool { return o.Spec.ScaleTargetRef.Same(p.Target) })
	if i < 0 {
		if slices.ContainsFunc(res.ScaledObjects, func(o Existing) bool { return o.Name == p.Name }) {
			p.Name = shorten(p.Target.Name+"-rouse", scaledobject.MaxNameLength)
		}
		return nil, nil
	}
	o := &res.ScaledObjects[i]
	if owner := metav1.GetControllerOf(o); owner != nil {
		return nil, fmt.Errorf("the ScaledObject %s already scales it, and belongs to the %s %s; point that at Rouse instead", o.Name, owner.Kind, owner.Name)
	}
	triggers, own := o.Spec.Triggers, o.ownTrigger()
	if own < 0 || o.Spec.HasOtherScaler() || !claims.Own(triggers[own]) && triggers[own].Metadata[model.AddressKey] != p.Address {
		return nil, fmt.Errorf("the ScaledObject %s already scales it, with a trigger that is not Rouse's; delete it first, or add Rouse's trigger to it by hand", o.Name)
	}
	p.Name, p.MinReplicas = o.Name, o.Spec.MinReplicaCount
	return o, nil
}

// setReplicaBounds uses the workload's present size only if it has no ScaledObject yet.
func (p *Plan) setReplicaBounds(res *Resources, existing *Existing, opts Options) error {
	size := int(*cmp.Or(res.Deployment.Spec.Replicas, new(int32)))
	if opts.MinReplicas != nil {
		p.MinReplicas = *opts.MinReplicas
	} else if existing == nil && size > 0 {
		p.notef("only requests through Rouse will keep it awake; while it has other clients, give --min-replicas %d", size)
	}
	p.MaxReplicas = max(usualMaxReplicas, size)
	if res.NoSelector {
		p.MaxReplicas = 1
		p.notef("its /scale has no selector, so the HPA cannot go past one replica")
	}
	for _, hpa := range res.HPAs {
		if scaledobject.IsCompetingHPA(&hpa, p.Target) {
			p.MaxReplicas = int(hpa.Spec.MaxReplicas)
			p.notef("an HPA already scales it, and KEDA makes its own; first run: kubectl -n %s delete hpa %s", hpa.Namespace, hpa.Name)
		}
	}
	if existing != nil {
		p.MaxReplicas = cmp.Or(existing.Spec.MaxReplicaCount, usualMaxReplicas)
	}
	if p.MaxReplicas = cmp.Or(opts.MaxReplicas, max(p.MaxReplicas, p.MinReplicas)); p.MinReplicas > p.MaxReplicas {
		return fmt.Errorf("--max-replicas is below the minimum of %d; lower that with --min-replicas", p.MinReplicas)
	}
	// KEDA refuses one that is not below the minimum.
	if existing != nil && existing.Spec.IdleReplicaCount != nil && *existing.Spec.IdleReplicaCount < p.MinReplicas {
		p.IdleReplicas = existing.Spec.IdleReplicaCount
		p.notef("it keeps its idleReplicaCount of %d, so the minimum of %d holds only while it is in use", *p.IdleReplicas, p.MinReplicas)
	}
	return nil
}

func (p *Plan) setModelName(server *engine.Server, requested map[string]string) {
	p.Notes = append(p.Notes, server.Warnings...)
	names := server.Names
	switch {
	case len(names) > 0 || requested["model"]+requested["servedName"] != "":
	case server.Strict:
		p.notef("found no model name in the arguments, and %s refuses %q unless it has that model; give its name with --set model=NAME", server.Engine, p.Target.Name)
	default:
		p.notef("found no model name in the arguments, so clients must ask for %q; --set model=NAME changes that", p.Target.Name)
	}
	// A path is a poor name, and the user may want another. The old one becomes an alias.
	if name := requested["model"]; name != "" || len(names) == 0 || strings.HasPrefix(names[0], "/") {
		name = cmp.Or(name, p.Target.Name)
		if server.Strict && len(names) > 0 && !slices.Contains(names, name) {
			p.Settings["servedName"] = names[0]
		}
		names = append([]string{name}, slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n == name })...)
	}
	p.Settings["model"] = names[0]
	p.Settings["aliases"] = strings.Join(slices.Concat(names[1:], server.Adapters), ",")
}

// noteRefusedAliases points out the aliases that the server is not known to have. They are
// not renamed unasked, since it may load them later.
func (p *Plan) noteRefusedAliases(server *engine.Server) {
	known := slices.Concat(server.Names, server.Adapters)
	for _, alias := range model.ParseList(p.Settings["aliases"]) {
		if server.Strict && server.Names != nil && !slices.Contains(known, alias) {
			p.notef("%s refuses the alias %q unless it has such a model; to have Rouse rename it, give it with --set renamedAliases instead", server.Engine, alias)
		}
	}
}

func gpusOf(res *Resources) (gpus model.GPUs) {
	for _, c := range res.Deployment.Spec.Template.Spec.Containers {
		for name, quantity := range c.Resources.Limits {
			if strings.HasSuffix(string(name), "/gpu") || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe" {
				gpus += model.GPUs(quantity.MilliValue())
			}
		}
	}
	return gpus
}

func (p *Plan) joinPool(res *Resources) {
	gpus := gpusOf(res)
	if gpus == 0 {
		p.notef("the pod's limits name no whole GPU, so a replica counts as 1 in the pool; --set gpus=N changes that")
	}
	p.Settings["gpus"] = cmp.Or(gpus, model.OneGPU).String()
	// By default a model that never loads would keep its GPUs for half an hour.
	p.Settings["wakeTimeout"] = "15m"
	if update := res.Deployment.Spec.Strategy.RollingUpdate; update != nil && update.MaxSurge != nil && strings.TrimSuffix(update.MaxSurge.String(), "%") != "0" {
		p.notef("a rolling update needs room for a further pod, and waits while no other model is idle; give the Deployment the strategy Recreate, or maxSurge: 0")
	}
}

// offerParking is for a vLLM in sleep mode. It leaves alone a model for which park would be refused.
func (p *Plan) offerParking(rouse *installed.Install) {
	switch {
	case p.Settings["follows"] != "", p.Settings["via"] == "service", p.MinReplicas > 1, rouse.Config.Mirror:
	case p.Settings["pool"] == "":
		p.notef("its vLLM has sleep mode, so in a pool whose pods share one card it could be parked, and wake in seconds; give --pool NAME")
	default:
		p.Settings["park"] = string(model.ParkVLLM)
		p.notef("its vLLM has sleep mode, so it is parked when it gives way; unless the pool's pods share one card, give --set park= to stop it instead")
		if p.Settings["parkedGPUs"] == "" {
			p.notef("a parked vLLM keeps 1 to 2 GiB of its card; give that share with --set parkedGPUs=N, and its --gpu-memory-utilization with --set gpus=N")
		}
	}
}

// setTimers gives KEDA a cooldown that outlasts an outage of the scalers. Where Rouse
// lowers workloads itself, neither idleTimeout nor a pool waits for it.
func (p *Plan) setTimers(settings model.Settings, directScaleDown bool) {
	t := scaledobject.DefaultTimers
	t.Cooldown = scaledobject.OutageCooldown
	pooled := p.Settings["pool"] != ""
	switch {
	case pooled && !directScaleDown:
		t = scaledobject.PoolTimers
		p.notef("Rouse lacks --direct-scale-down, so each swap waits for KEDA's cooldown; with one this short, " +
			"KEDA can stop the model while no scaler answers")
	case pooled && !p.removesPodsDirectly():
		t.Stabilization = scaledobject.PoolTimers.Stabilization
	case pooled:
	case settings.Learns, settings.MaxConcurrency > 0: // Rouse then delays a scale-down itself.
		t.Stabilization = 30 * time.Second
	default:
		t.Stabilization = 2 * time.Minute
	}
	p.Polling = int(t.Poll.Seconds())
	p.Cooldown = int(t.Cooldown.Seconds())
	p.Stabilization = int(t.Stabilization.Seconds())
}

// removesPodsDirectly is false where only the HPA can shrink the workload.
func (p *Plan) removesPodsDirectly() bool {
	return p.Target.IsDeployment() && p.Settings["via"] != "service" && p.Settings["follows"] == ""
}

// validate parses the plan's trigger as the install will, and notes what would keep
// it from being served.
func (p *Plan) validate(rouse *installed.Install, existing *Existing) error {
	metadata := maps.Clone(p.Settings)
	metadata[model.AddressKey] = p.Address
	target := model.Target{
		Namespace: p.Namespace, Name: p.Target.Name, MinReplicaCount: p.MinReplicas, MaxReplicaCount: p.MaxReplicas, IdleReplicaCount: p.IdleReplicas,
	}
	if _, err := model.ParseTrigger(metadata, target, rouse.Config.Models); err != nil {
		return err
	}
	switch {
	case rouse.ConfigErr != nil:
		p.notef("%v; see that Rouse answers at %s", rouse.ConfigErr, p.Address)
	case !rouse.Watches(p.Namespace):
		p.notef("Rouse does not watch the namespace %s; add it to Rouse's --namespace", p.Namespace)
	case !scaledobject.Claims(rouse.Config.Claims).Match(p.Address):
		p.notef("Rouse does not claim %s; add its host to Rouse's --claim", p.Address)
	case rouse.Config.GRPCTLSCertFile != "" && (existing == nil || existing.Spec.Triggers[existing.ownTrigger()].Authentication.Name == ""):
		p.notef("Rouse's gRPC port has TLS; give the trigger an authenticationRef with its caCert")
	}
	return nil
}
