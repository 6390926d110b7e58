package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// kedaRegistration routes the external metrics API to the adapter. With no
// cluster DNS, an ExternalName is the way to point a Service at this host.
const kedaRegistration = `
apiVersion: v1
kind: Service
metadata: {name: keda-metrics-apiserver, namespace: keda}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: keda-metrics-apiserver, namespace: keda, port: %d}
  caBundle: %s
`

func (c *Cluster) startKEDA(ctx context.Context, operatorArgs []string) error {
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, "keda", "keda-operator")
	if err != nil {
		return err
	}
	certs, err := c.writeCert("keda", "keda-metrics-apiserver.keda.svc")
	if err != nil {
		return err
	}
	env := []string{"KUBECONFIG=" + kubeconfig, "WATCH_NAMESPACE=", "POD_NAMESPACE=keda", "KEDA_CLUSTER_OBJECT_NAMESPACE=keda"}
	metricsAddr, probeAddr, adapterAddr := FreeAddr(), FreeAddr(), FreeAddr()

	operator, err := c.RunWithEnv("keda-operator", c.tools.kedaOperator, env, append([]string{
		"--cert-dir=" + certs,
		"--metrics-service-bind-address=" + metricsAddr.String(),
		"--metrics-bind-address=" + FreeAddr().String(),
		"--health-probe-bind-address=" + probeAddr.String(),
	}, operatorArgs...))
	if err != nil {
		return err
	}
	if err := operator.await(ctx, answersOK(http.DefaultClient, "http://"+probeAddr.String()+"/readyz")); err != nil {
		return err
	}

	adapter, err := c.RunWithEnv("keda-adapter", c.tools.kedaAdapter, env, []string{
		fmt.Sprint("--secure-port=", adapterAddr.Port()),
		fmt.Sprint("--port=", FreeAddr().Port()),
		"--cert-dir=" + certs,
		"--tls-cert-file=" + certs + "/tls.crt",
		"--tls-private-key-file=" + certs + "/tls.key",
		"--metrics-service-address=" + metricsAddr.String(),
		"--lister-kubeconfig=" + kubeconfig,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
	})
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(c.admin)
	if err != nil {
		return err
	}
	// Registered any sooner, the adapter would be found down and retried with backoff.
	if err := adapter.await(ctx, answersOK(client, "https://"+adapterAddr.String()+"/readyz")); err != nil {
		return err
	}
	if err := c.Apply(ctx, fmt.Sprintf(kedaRegistration, adapterAddr.Port(), base64.StdEncoding.EncodeToString(c.ca.pem))); err != nil {
		return err
	}
	return adapter.await(ctx, answersOK(client, c.admin.Host+"/apis/external.metrics.k8s.io/v1beta1"))
}

// installKEDA creates KEDA's CRDs and RBAC from the source that it was built from.
func (c *Cluster) installKEDA(ctx context.Context) error {
	const namespace = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "keda"}}`
	// Not apply: the largest CRD overflows the annotation in which it keeps a copy.
	args := []string{"create", "--validate=false", "--filename=-"}
	for _, manifest := range []string{
		"crd/bases",
		"service_account/service_account.yaml",
		"rbac/role.yaml",
		"rbac/role_binding.yaml",
		"metrics-server/role.yaml",
		"metrics-server/role_binding.yaml",
	} {
		args = append(args, "--filename="+filepath.Join(c.tools.kedaConfig, manifest))
	}
	if _, err := c.Kubectl(ctx, namespace, args...); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	return err
}
