//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// finding matches one, and its cure.
func finding(place, text, fix string) string {
	return `(?m)^` + regexp.QuoteMeta(place) + `: .*` + regexp.QuoteMeta(text) + `.*\n  fix: .*` + regexp.QuoteMeta(fix)
}

// bareSlice has no Service, which is not a mistake.
const bareSlice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: by-hand, labels: {kubernetes.io/service-name: by-hand}}
addressType: IPv4
endpoints: []
ports: [{port: 80}]
`

func TestCheckNamesWhatIsWrongWithAModel(t *testing.T) {
	t.Parallel()
	f := install(t, small())
	f.showAsPod(f.Scalers[0], "main=1")
	slow := rig.Fields{"pollingInterval": 30, "cooldownPeriod": 300} // These would fail at each poll.
	cases := []struct {
		model     rig.Model
		text, fix string
	}{
		{rig.Model{Name: "unclaimed", Settings: rig.Fields{"scalerAddress": "127.0.0.2:1", "capacityRPS": 2}}, "is not claimed by Rouse, whose --claim is 127.0.0.1", "add 127.0.0.2 to --claim"},
		{rig.Model{Name: "misspelt", Settings: rig.Fields{"idleTimout": "1m"}}, `error: idleTimout: "1m": unknown key`, "did you mean idleTimeout?"},
		{rig.Model{Name: "value", Trigger: rig.Fields{"metricType": "Value"}}, `error: metricType: "Value"`, "use AverageValue"},
		{rig.Model{Name: "serviceless", Settings: rig.Fields{"service": "other"}}, `error: its Service "other" does not exist`, "set service: serviceless"},
		{rig.Model{Name: "portless", Settings: rig.Fields{"port": "grpc"}}, `has no TCP port "grpc"`, "set port to http or 80"},
		{rig.Model{Name: "unpooled", Settings: rig.Fields{"pool": "spare"}}, `pool: "spare": no such pool`, "--pool"},
		{rig.Model{Name: "parks", Settings: rig.Fields{"park": "vllm"}}, `error: park: "vllm"`, ""},
		{rig.Model{Name: "slow", Settings: rig.Fields{"pool": "main"}}, "warning: pollingInterval is 30", "set it to 1"},
		{rig.Model{Name: "hasty"}, `warning: a pod that stops would cut its streams, as the container "server" has a preStop hook that only sleeps for 5 s`, "patch deployment hasty"},
		{rig.Model{Name: "rivalled"}, `error: the HPA old also scales the Deployment "rivalled"`, "delete that HPA"},
		{rig.Model{Name: "twice", Spec: rig.Fields{"scaleTargetRef": rig.Fields{"name": "slow"}}}, "the ScaledObject slow also scales", "keep one"},
		{rig.Model{Name: "aimless", Spec: rig.Fields{"scaleTargetRef": rig.Fields{"name": "aimles"}}}, `its Deployment "aimles" does not exist`, "did you mean aimless?"},
		{rig.Model{Name: "kindless", Spec: rig.Fields{"scaleTargetRef": rig.Fields{"name": "kindless", "kind": "Rollout"}}}, "no kind Rollout in apps/v1", "/scale"},
		{rig.Model{Name: "refused", Spec: rig.Fields{"idleReplicaCount": 2, "minReplicaCount": 1}}, "error: KEDA finds it not ready", "describe scaledobject refused"},
	}
	for _, tc := range cases {
		if tc.model.Spec == nil {
			tc.model.Spec = slow
		}
		require.NoError(t, f.ApplyWorkload(t.Context(), tc.model))
		require.NoError(t, f.ApplyScaledObject(t.Context(), tc.model))
	}
	bare := rig.Model{Name: "bare", StopTime: time.Minute, Settings: rig.Fields{"service": "by-hand"}, Spec: slow}
	require.NoError(t, f.ApplyWorkload(t.Context(), bare))
	require.NoError(t, f.ApplyScaledObject(t.Context(), bare))
	f.apply(bareSlice)
	f.kubectl("autoscale", "deployment/rivalled", "--name=old", "--max=3")
	f.eventually(func(c *assert.CollectT) {
		got := f.rouse(c, "check")
		assert.Equal(c, 1, got.status, got.stderr)
		for _, tc := range cases {
			assert.Regexp(c, finding("scaledobject "+f.Namespace+"/"+tc.model.Name, tc.text, tc.fix), got.stdout)
		}
		assert.NotContains(c, got.stdout, "/bare:")
	})
}

func TestCheckOffersAPatchThatEndsItsWarning(t *testing.T) {
	t.Parallel()
	f := install(t, small())
	f.showAsPod(f.Scalers[0], "")
	model := example(t, "statefulset.yaml")
	set := model.ofKind("StatefulSet")[0]
	at(set, "spec")["replicas"] = 0
	at(set, "spec", "template", "spec", "containers", 0, "lifecycle")["preStop"] = rig.Fields{"sleep": rig.Fields{"seconds": 5}}
	f.create(model)

	var offer []string
	f.eventually(func(c *assert.CollectT) {
		got := f.rouse(c, "check").stdout
		const pattern = `cut its streams.*\n.* run: kubectl -n \S+ (patch statefulset granite) -p '(.*)'\n`
		offer = regexp.MustCompile(pattern).FindStringSubmatch(got)
		assert.NotNil(c, offer, got)
	})
	f.kubectl(append(strings.Fields(offer[1]), "-p", offer[2])...)
	got := f.rouse(t, "check").stdout
	assert.Contains(t, got, "1 model checked")
	assert.NotContains(t, got, "streams")
}

func TestCheckTellsWhetherParkedModelsShareACard(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Activators: 1, Scalers: 1, Args: []string{"--pool=card=1"}})
	f.showAsPod(f.Scalers[0], "card=1")
	f.create(example(t, "parking.yaml"))
	got := f.rouse(t, "check").stdout
	assert.Contains(t, got, "2 models checked")
	assert.NotRegexp(t, "a card|be parked|park:", got)

	t.Log("a user who may not list nodes gets the warning too")
	f.kubectl("patch", "deployment/sql", "--type=json", "-p", `[{"op":"replace","path":"/spec/template/spec/resourceClaims/0/resourceClaimName","value":"other"}]`)
	user := f.account("user")
	f.kubectl("create", "rolebinding", "user", "--clusterrole=rouse", "--serviceaccount="+f.Namespace+":user")
	f.eventually(func(c *assert.CollectT) {
		got := f.rouseAs(c, user, "", "check").stdout
		assert.Contains(c, got, "warning: the models of pool card seem not to share a card")
		assert.Contains(c, got, "note: not checked: how the nodes share their GPUs, as you may not list nodes")
	})
}

func TestCheckNamesMissingRights(t *testing.T) {
	t.Parallel()
	f := install(t, small(), rig.Model{Name: "llama", StopTime: time.Minute})
	f.showAsPod(f.Scalers[0], "main=1")
	got, place := f.rouse(t, "check"), "Rouse in "+f.Namespace
	assert.Equal(t, 1, got.status)
	assert.Regexp(t, finding(place, "may not list, watch endpointslices.discovery.k8s.io in the namespace "+f.Namespace, "resources: [endpointslices]"), got.stdout)
	assert.Regexp(t, finding(place, "leases.coordination.k8s.io", "verbs: [get, list, watch, create, update]"), got.stdout)

	t.Log("the shipped role is enough")
	f.kubectl("create", "rolebinding", "rouse", "--clusterrole=rouse", "--serviceaccount="+f.Namespace+":default")
	f.kubectl("create", "role", "pools", "--verb=get,list,watch,create,update", "--resource=leases")
	f.kubectl("create", "rolebinding", "pools", "--role=pools", "--serviceaccount="+f.Namespace+":default")
	f.eventually(func(c *assert.CollectT) {
		assert.Equal(c, outcome{stdout: "1 model checked: 0 errors, 0 warnings.\n"}, f.rouse(c, "check", "--strict"))
	})

	t.Log("a user with few rights is told what goes unchecked")
	user := f.account("user")
	got = f.rouseAs(t, user, "", "check")
	assert.Equal(t, 2, got.status)
	assert.Contains(t, got.stderr, "you may not list scaledobjects.keda.sh in the namespace "+f.Namespace)
	f.kubectl("create", "rolebinding", "user", "--clusterrole=rouse", "--serviceaccount="+f.Namespace+":user")
	f.eventually(func(c *assert.CollectT) {
		got := f.rouseAs(c, user, "", "check")
		assert.Zero(c, got.status, got.stderr)
		assert.Contains(c, got.stdout, "note: not checked: Rouse's own rights, as you may not create subjectaccessreviews")
		assert.Contains(c, got.stdout, "note: not checked: the namespaces other than "+f.Namespace)
	})
}

func TestCheckNamesTheRightsOfEventsAndScaleDown(t *testing.T) {
	t.Parallel()
	f := install(t, small(), rig.Model{Name: "llama"})
	f.showAsPod(f.Scalers[0], "", "--events", "--direct-scale-down")
	got, place := f.rouse(t, "check").stdout, "Rouse in "+f.Namespace
	assert.Regexp(t, finding(place, "so it records no Events there", "resources: [events], verbs: [create, patch]"), got)
	assert.Regexp(t, finding(place, "--direct-scale-down cannot choose", "resources: [pods], verbs: [patch]"), got)
	assert.Regexp(t, finding(place, "--direct-scale-down has no effect", "resources: [deployments/scale], verbs: [get, update]"), got)
	assert.Regexp(t, finding(place, "--direct-scale-down has no effect", "resources: [leases]"), got)

	assert.Regexp(t, finding(place, "no admission policy confines", "admission-policy.yaml"), got)

	t.Log("the shipped roles are enough")
	account := "--serviceaccount=" + f.Namespace + ":default"
	for _, name := range []string{"rouse", "rouse-events", "rouse-direct-scale-down"} {
		f.kubectl("create", "rolebinding", name, "--clusterrole="+name, account)
	}
	f.kubectl("create", "role", "election", "--verb=get,list,watch,create,update", "--resource=leases")
	f.kubectl("create", "rolebinding", "election", "--role=election", account)
	f.eventually(func(c *assert.CollectT) { assert.NotContains(c, f.rouse(c, "check").stdout, "may not") })
}

// strayObject points at a namespace that Rouse is not in.
const strayObject = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: stray}
spec:
  scaleTargetRef: {name: stray}
  triggers: [{type: external-push, metadata: {scalerAddress: "rouse-scaler.default:50051"}}]
`

// This test breaks a cluster of its own, and runs alone for the cost of that.
func TestCheckNamesWhatIsWrongWithACluster(t *testing.T) {
	own, err := cluster.Start(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, own.Close()) })
	f := fixture{t: t}
	kubectl := func(args ...string) {
		_, err := own.Kubectl(t.Context(), "", args...)
		require.NoError(t, err)
	}
	await := func(pattern string) (out string) {
		f.eventually(func(c *assert.CollectT) {
			got := f.rouseAs(c, own.AdminKubeconfig(), "", "check")
			out = got.stdout
			assert.Regexp(c, pattern, out)
			assert.Equal(c, 1, got.status, got.stderr)
		})
		return out
	}
	assert.NotContains(t, await(finding("cluster", "found no pod of Rouse", "install Rouse")), "KEDA")

	t.Log("as shipped, it lacks nothing but a node")
	manifests, err := shared.Manifests(rig.Split)
	require.NoError(t, err)
	require.NoError(t, own.Apply(t.Context(), manifests))
	await(finding("Rouse in rouse", "no pod that answers KEDA is ready", "describe pods") + `.*\n0 models checked: 1 error, 0 warnings`)

	require.NoError(t, own.Apply(t.Context(), strayObject))
	await(finding("scaledobject default/stray", "is not claimed by Rouse", "write rouse-scaler.rouse:50051"))
	require.NoError(t, own.Apply(t.Context(), strings.Replace(strayObject, "scaler.default", "scaler.rouse", 1)))
	kubectl("--namespace=rouse", "patch", "deployment/rouse-scaler", "--type=json",
		`--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--namespace=shop"}, {"op": "add", "path": "/spec/strategy", "value": {"type": "Recreate"}}]`)
	await(finding("scaledobject default/stray", "Rouse does not watch the namespace default", "--namespace=shop,default"))

	kubectl("delete", "scaledobject/stray")
	kubectl("--namespace=keda", "delete", "service/keda-metrics-apiserver")
	await(finding("cluster", "KEDA's metrics server does not answer", "describe apiservice"))
	kubectl("delete", "customresourcedefinition/scaledobjects.keda.sh")
	await(finding("cluster", "KEDA is not installed", "install it"))
}
