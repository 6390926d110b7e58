// Command crowd measures the servers' peak memory when one model shares its
// namespace with thousands of objects that are none of Rouse's business.
//
//	test/isolate.sh go run ./bench/crowd
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/proc"
	"github.com/rouse-scaler/rouse/test/rig"
)

// The test cluster starts no pod of this namespace.
const namespace = "rouse"

// restricted is what that namespace requires of a container.
const restricted = `{"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}`

const gatedPod = `
apiVersion: v1
kind: Pod
metadata: {name: llama, labels: {app: llama}}
spec:
  schedulingGates: [{name: example.com/never}]
  containers: [{name: server, image: fake, securityContext: ` + restricted + `}]
`

var (
	pods        = flag.Int("pods", 7000, "unrelated pods")
	deployments = flag.Int("deployments", 200, "unrelated Deployments, each with a Service and an EndpointSlice")
	size        = flag.Int("size", 8500, "the least bytes of a pod's JSON, as the API server gives it")
)

func main() {
	flag.Parse()
	onrig.Main(cluster.Options{HPASync: 15 * time.Second}, 30*time.Minute, run)
}

func run(ctx context.Context, r *rig.Rig) error {
	in, err := r.Install(ctx, rig.Config{Namespace: namespace, Activators: 1, Scalers: 1})
	if err != nil {
		return err
	}
	if err := in.Deploy(ctx, rig.Model{Name: "llama"}); err != nil {
		return err
	}
	// The status shows this pod only once Rouse has listed all the others.
	if _, err := in.Kubectl(ctx, gatedPod, "create", "--filename=-"); err != nil {
		return err
	}
	if err := report(ctx, in, "With the model alone"); err != nil {
		return err
	}
	if err := crowd(ctx, r); err != nil {
		return err
	}
	if err := report(ctx, in, "Having watched them come"); err != nil {
		return err
	}
	for _, p := range in.Processes() {
		if err := p.Restart(ctx); err != nil {
			return err
		}
	}
	return report(ctx, in, "Started among them")
}

func report(ctx context.Context, in *rig.Install, when string) error {
	for _, p := range in.Processes() {
		err := rig.Await(ctx, func() error {
			m, err := p.Model(ctx, "llama")
			if err == nil && (m.Health == nil || !strings.Contains(m.Health.Workload.Detail, "SchedulingGated")) {
				err = fmt.Errorf("%s has not seen the model's pod: %+v", p.Name, m)
			}
			return err
		})
		if err != nil {
			return err
		}
		usage, err := proc.UsageOf(p.Pid())
		if err != nil {
			return err
		}
		fmt.Printf("%-25s %-12s peak RSS %v\n", when, p.Name, usage.PeakRSS)
	}
	return nil
}

func crowd(ctx context.Context, r *rig.Rig) error {
	create := func(kind schema.GroupVersionResource, object rig.Fields, dryRun ...string) (*unstructured.Unstructured, error) {
		return r.Dynamic.Resource(kind).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{DryRun: dryRun})
	}
	core := corev1.SchemeGroupVersion.WithResource

	var security rig.Fields
	if err := json.Unmarshal([]byte(restricted), &security); err != nil {
		return err
	}
	// Many small fields, as in a real pod, cost more to decode than one long one.
	var env []rig.Fields
	spec := func() rig.Fields {
		return rig.Fields{"containers": []rig.Fields{{"name": "app", "image": "app", "env": env, "securityContext": security}}}
	}
	pod := func(i int) rig.Fields {
		name := fmt.Sprintf("other-%05d", i)
		labels := rig.Fields{"app": fmt.Sprint("job-", i/10), "team": "batch", "tier": "worker", "version": "1.2.3", "instance": name}
		return rig.Fields{"apiVersion": "v1", "kind": "Pod", "metadata": rig.Fields{"name": name, "labels": labels}, "spec": spec()}
	}
	var text []byte
	for len(text) < *size {
		env = append(env, rig.Fields{"name": fmt.Sprint("SETTING_", len(env)), "value": strings.Repeat("x", 60)})
		stored, err := create(core("pods"), pod(0), metav1.DryRunAll)
		if err != nil {
			return err
		}
		if text, err = json.Marshal(stored); err != nil {
			return err
		}
	}

	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range *pods {
		creating.Go(func() error {
			_, err := create(core("pods"), pod(i))
			return err
		})
	}
	for i := range *deployments {
		creating.Go(func() error {
			name := fmt.Sprint("service-", i)
			metadata, labels := rig.Fields{"name": name}, rig.Fields{"app": name}
			_, err := create(appsv1.SchemeGroupVersion.WithResource("deployments"), rig.Fields{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": rig.Fields{
				"replicas": 0, "selector": rig.Fields{"matchLabels": labels}, "template": rig.Fields{"metadata": rig.Fields{"labels": labels}, "spec": spec()},
			}})
			_, serviceErr := create(core("services"), rig.Fields{"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": rig.Fields{
				"selector": labels, "ports": []rig.Fields{{"port": 80}},
			}})
			return errors.Join(err, serviceErr)
		})
	}
	fmt.Printf("Adding %d pods of %d bytes, and %d Deployments and Services\n", *pods, len(text), *deployments)
	return creating.Wait()
}
