package lease

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

var leaseTime = time.Unix(1_700_000_000, 0)

// A leaseSet is the Leases of one namespace.
type leaseSet map[string]*coordinationv1.Lease

func (ls leaseSet) put(name string, age time.Duration, key, value string) string {
	ls[name] = &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: leaseTime.Add(-age)}},
	}
	return name
}

// start returns the Lease of a scaler that serves the workload a/llama.
func (ls leaseSet) start(in install) string {
	name := in.chooseLease(ls, func(ref model.Ref) bool { return ref.String() == "a/llama" })
	return ls.put(name, 0, installAnnotation, in.String())
}

// released returns a Lease as the release 1e5a134 stored it, whose pool has one workload.
func (ls leaseSet) released(in install, age time.Duration, resident string) string {
	ls.put(recordOf(in.firstName()), 0, recordAnnotation, `{"seats":{"`+resident+`":{}}}`)
	return ls.put(in.firstName(), age, "", "")
}

func flags(deployment, claims, namespaces string) install {
	return install{"rouse", deployment, strings.Split(claims, ","), strings.Split(namespaces, ",")}
}

func TestLeaseIsSharedWithinAnInstallOnly(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second install
		shared        bool
	}{
		"all flags change":            {flags("s", "x", "a"), flags("s", "y", "b"), true},
		"the shape changes too":       {flags("s", "x", "a"), flags("all", "x.rouse", "a,b"), true},
		"outside a pod, a namespace":  {flags("", "x", "a"), flags("", "x", "*"), true},
		"outside a pod, the claim":    {flags("", "x", "a"), flags("", "y", "a"), true},
		"others' claims":              {flags("s", "x", "*"), flags("t", "y", "*"), false},
		"others' namespaces":          {flags("s", "x", "a"), flags("t", "x", "b"), false},
		"outside a pod, others' ones": {flags("", "x", "a"), flags("", "x", "b"), false},
		"another's account":           {flags("", "x", "a"), install{"other", "", []string{"y"}, []string{"a"}}, false},
	} {
		ls := leaseSet{}
		first, second := ls.start(tc.first), ls.start(tc.second)
		assert.Equal(t, tc.shared, first == second, name)
		assert.Equal(t, first, ls.start(tc.first), "%s: the first restarts", name)
		assert.Equal(t, second, ls.start(tc.second), "%s: the second restarts", name)
	}
}

func TestFlagsThatAnInstallHasLeftAreFreeForAnother(t *testing.T) {
	ls := leaseSet{}
	first := ls.start(flags("s", "x", "a"))
	ls.start(flags("s", "x", "b"))
	assert.NotEqual(t, first, ls.start(flags("t", "x", "a")))
}

func TestDeploymentKeepsItsLeaseWhenItOverlapsAnother(t *testing.T) {
	ls := leaseSet{}
	mine, theirs := ls.start(flags("s", "x", "a")), ls.start(flags("t", "x", "a2"))
	ls.put(mine, time.Second, installAnnotation, flags("s", "x", "a").String()) // The other was renewed since.
	assert.Equal(t, mine, ls.start(flags("s", "x", "a,a2")))
	assert.Equal(t, theirs, ls.start(flags("t", "x", "b")))
}

func TestUpgradeFindsTheReleasedLease(t *testing.T) {
	before, after := flags("", "x", "a"), flags("", "x", "a,b")

	ls := leaseSet{}
	ls.released(after, time.Second, "b/other")
	assert.Equal(t, ls.released(before, time.Hour, "a/gone"), ls.start(before), "by its name")

	ls = leaseSet{}
	assert.Equal(t, ls.released(before, time.Second, "a/llama"), ls.start(after), "by its residents")

	ls = leaseSet{}
	other := flags("", "y", "a")
	mine, theirs := ls.released(before, time.Second, "a/llama"), ls.released(other, time.Second, "a/other")
	assert.Equal(t, []string{mine, theirs}, []string{ls.start(before), ls.start(other)}, "two installs stay two")
}

func TestDeploymentIsReadFromThePodsName(t *testing.T) {
	for pod, want := range map[string]string{"rouse-scaler-7d9f8b6c54-x2k4p": "rouse-scaler", "rouse-a-0": "", "my-rouse-alone": ""} {
		me, err := clientOf(t, func(*http.Request) string {
			return `{"status":{"userInfo":{"username":"system:serviceaccount:ns:rouse",
				"extra":{"authentication.kubernetes.io/pod-name":["` + pod + `"]}}}}`
		}).WhoAmI(t.Context())
		require.NoError(t, err)
		assert.Equal(t, kube.Self{Account: "system:serviceaccount:ns:rouse", Namespace: "ns", Deployment: want}, me)
	}
}
