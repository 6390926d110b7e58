package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const fixSetting = "change or remove that key"

// A scaledObject is one that is being checked. It may belong to another scaler.
type scaledObject struct {
	*scaledobject.Object
	// at returns the place of a field of the spec.
	at func(path ...string) Place
	// refused has the places in a file that the cluster would refuse.
	refused []Place
	// envSource is the target's envSourceContainerName, in a file.
	envSource string

	// These are set if it is one of Rouse's.
	rouse   *installed.Install
	reading *scaledobject.Reading
}

func (s *scaledObject) trigger() scaledobject.Trigger { return s.Spec.Triggers[s.reading.Trigger] }

// inheritInferenceService gives the object KServe's label from its Deployment, where the servers look next.
func (s *scaledObject) inheritInferenceService(n *namespaceObjects) {
	const label = scaledobject.InferenceServiceLabel
	i := slices.IndexFunc(n.deployments, func(d appsv1.Deployment) bool { return d.Name == s.Spec.ScaleTargetRef.Name })
	if i >= 0 && s.Labels[label] == "" {
		metav1.SetMetaDataLabel(&s.ObjectMeta, label, n.deployments[i].Labels[label])
	}
}

// setting returns the place of a key of Rouse's trigger.
func (s *scaledObject) setting(key string) Place {
	return s.at(scaledobject.TriggerPath(s.reading.Trigger, "metadata", key)...)
}

// checkTriggers assigns each object to the install that claims it, and returns those
// that are claimed. If two want the same model name, the older gets it.
func (r *Report) checkTriggers(subjects []*scaledObject, installs []*installed.Install) []*scaledObject {
	var ours []*scaledObject
	for _, s := range subjects {
		for _, in := range installs {
			if reading := s.Read(in.Config.Claims, in.Config.Models); reading != nil && (s.rouse == nil || !s.rouse.Watches(s.Namespace)) {
				s.rouse, s.reading = in, reading
			}
		}
		if s.rouse == nil {
			r.checkUnclaimed(s, installs[0])
			continue
		}
		r.Models++
		r.checkReading(s)
		ours = append(ours, s)
	}
	for _, in := range installs {
		r.checkConflicts(in, slices.DeleteFunc(slices.Clone(ours), func(s *scaledObject) bool { return s.rouse != in }))
	}
	return ours
}

func (r *Report) checkReading(s *scaledObject) {
	config, trigger := &s.rouse.Config, s.trigger()
	if !s.rouse.Watches(s.Namespace) {
		r.add(Error, s.at(), fmt.Sprintf("Rouse does not watch the namespace %s", s.Namespace),
			fmt.Sprintf("give Rouse --namespace=%s,%s, and its role there", strings.Join(config.Namespaces, ","), s.Namespace))
	}
	for _, m := range s.reading.Mistakes {
		r.addMessage(Error, s.at(m.Path...), m.String(), fixSetting)
	}
	if s.Spec.Advanced.Modifiers.MetricType == "Value" {
		r.add(Error, s.at("advanced", "scalingModifiers", "metricType"),
			`metricType: "Value": the HPA would multiply Rouse's number by the present replicas`, "use AverageValue")
	}
	r.checkTypes(s)
	for _, w := range s.reading.Warnings {
		if slices.Contains(s.refused, s.at(w.Path...)) {
			continue
		}
		if w.Path[len(w.Path)-1] != "type" {
			r.add(Warning, s.at(w.Path...), w.Text, w.Fix)
		} else if !config.DirectScale && !model.IsKServe(trigger.Metadata) { // KServe does not let users choose the type.
			r.add(Warning, s.at(w.Path...), w.Text, "use external-push")
		}
	}
	if host, port := scaledobject.SplitAddress(trigger.Metadata[model.AddressKey]); port == "" {
		r.add(Error, s.setting(model.AddressKey), fmt.Sprintf("%s: %q: has no port, so KEDA would call 443", model.AddressKey, host), "write "+host+":50051")
	}
	if tls, _ := model.ParseBool(trigger.Metadata["enableTLS"]); config.GRPCTLSCertFile != "" && !tls && trigger.Authentication.Name == "" {
		r.add(Error, s.setting(model.AddressKey), "Rouse's gRPC port has TLS, and the trigger does not", "give the trigger an authenticationRef with the parameter caCert")
	}
}

// checkTypes only warns, since the cluster's KEDA may be newer than Rouse.
func (r *Report) checkTypes(s *scaledObject) {
	for i, t := range s.Spec.Triggers {
		if t.Type == "" || t.HasKnownType() {
			continue
		}
		fix := "nothing if your KEDA has it; else see https://keda.sh/docs/latest/scalers"
		if likely := t.LikelyType(); likely != "" {
			fix = fmt.Sprintf("did you mean %s?", likely)
		}
		at := s.at(scaledobject.TriggerPath(i, "type")...)
		r.add(Warning, at, fmt.Sprintf("type: %q: KEDA 2.21 has no such trigger", t.Type), fix)
	}
}

// rouseOnlySettings are settings that no other scaler is known to take.
var rouseOnlySettings = []string{
	"capacityRPS", "targetTTFT", "targetTPOT", "minReplicasOnWake", "maxConcurrency",
	"servedName", "readinessPath", "wakeTimeout", "holdTimeout", "follows",
}

// checkUnclaimed reports the triggers that seem to be meant for Rouse.
func (r *Report) checkUnclaimed(s *scaledObject, in *installed.Install) {
	claims := scaledobject.Claims(in.Config.Claims)
	for i, t := range s.Spec.Triggers {
		address, addressed := t.Metadata[model.AddressKey]
		host, _ := scaledobject.SplitAddress(address)
		service, _, _ := strings.Cut(host, ".")
		meant := strings.Contains(strings.ToLower(host), "rouse") || model.Closest(service, slices.Values(claims)) != nil ||
			slices.ContainsFunc(rouseOnlySettings, func(key string) bool { return t.Metadata[key] != "" })
		at := s.at(scaledobject.TriggerPath(i, "metadata", model.AddressKey)...)
		switch {
		case !t.IsExternal() && claims.Match(address):
			if at = s.at(scaledobject.TriggerPath(i, "type")...); !slices.Contains(s.refused, at) {
				r.add(Error, at, fmt.Sprintf("type: %q: Rouse does not answer such a trigger", t.Type), "use external-push")
			}
		case !t.IsExternal():
			continue
		case !addressed:
			fix := fmt.Sprintf("add %s: %s", model.AddressKey, in.ScalerAddress())
			if key := misspeltAddressKey(t); key != "" {
				at = s.at(scaledobject.TriggerPath(i, "metadata", key)...)
				fix = fmt.Sprintf("rename %s to %s", key, model.AddressKey)
			}
			r.add(Error, at, "the trigger has no "+model.AddressKey, fix)
		default:
			text := fmt.Sprintf("%s: %q: is not claimed by Rouse, whose --claim is %s", model.AddressKey, address, strings.Join(claims, ","))
			fix := fmt.Sprintf("write %s, or add %s to --claim", in.ScalerAddress(), host)
			if !meant {
				r.add(Note, at, text, "nothing if it is for another scaler; else "+fix)
				continue
			}
			r.add(Error, at, text, fix)
		}
		r.Models++
		return
	}
}

func misspeltAddressKey(t scaledobject.Trigger) string {
	for _, key := range slices.Sorted(maps.Keys(t.Metadata)) {
		if model.Misspelt(key, []string{model.AddressKey}) != "" {
			return key
		}
	}
	return ""
}

// checkConflicts finds errors that involve several objects, such as a duplicate name.
func (r *Report) checkConflicts(in *installed.Install, subjects []*scaledObject) {
	claimant := func(s *scaledObject) catalog.Claimant {
		return catalog.Claimant{Ref: s.Ref(), Created: s.CreationTimestamp.Time, Invalid: s.reading.Mistakes != nil}
	}
	slices.SortStableFunc(subjects, func(a, b *scaledObject) int {
		return catalog.ComparePrecedence(in.Config.Namespaces, claimant(a), claimant(b))
	})
	content := catalog.Content{Pools: in.Config.Models.Pools}
	for _, s := range subjects {
		content.Entries = append(content.Entries, catalog.Entry{Spec: catalog.Spec{Ref: s.Ref(), Settings: s.reading.Settings}})
	}
	table := catalog.Preview(content)
	for _, s := range subjects {
		o := table.Workload(s.Ref())
		if e, ok := errors.AsType[*model.SettingError](o.Invalid); ok {
			r.addMessage(Error, s.setting(e.Key), e.Error(), fixSetting)
		}
		r.addWarnings(s.at("triggers"), o)
	}
}

func (r *Report) addWarnings(place Place, o *catalog.Workload) {
	for _, text := range o.Warnings {
		fix := "change it in one of the two objects"
		if strings.HasPrefix(text, "fallbackModel ") {
			fix = "add that model, or correct the name"
		}
		r.addMessage(Warning, place, text, fix)
	}
}
