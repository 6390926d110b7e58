package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// startAPI starts etcd and the API server, and connects to them.
func (c *Cluster) startAPI(ctx context.Context) error {
	etcdURL, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	serving, err := c.writeCert("kube-apiserver")
	if err != nil {
		return err
	}
	proxy, err := c.writeCert("front-proxy")
	if err != nil {
		return err
	}

	addr := FreeAddr()
	c.admin = &rest.Config{Host: "https://" + addr.String(), QPS: -1}
	admin, err := c.writeUserKubeconfig(c.AdminKubeconfig(), "admin", "system:masters")
	if err != nil {
		return err
	}
	c.admin.TLSClientConfig = rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Cert, KeyData: admin.Key}
	if c.Dynamic, err = dynamic.NewForConfig(c.admin); err != nil {
		return err
	}

	c.apiServerArgs = []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		fmt.Sprint("--secure-port=", addr.Port()),
		"--endpoint-reconciler-type=none", // it would publish a loopback endpoint, which is invalid
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC",
		"--client-ca-file=" + serving + "/ca.crt",
		"--tls-cert-file=" + serving + "/tls.crt",
		"--tls-private-key-file=" + serving + "/tls.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + serving + "/tls.crt",
		"--service-account-signing-key-file=" + serving + "/tls.key",

		// The aggregation layer, through which the HPA reaches KEDA's adapter.
		"--proxy-client-cert-file=" + proxy + "/tls.crt",
		"--proxy-client-key-file=" + proxy + "/tls.key",
		"--requestheader-client-ca-file=" + proxy + "/ca.crt",
		"--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",

		// The watch cache forgets its history in a restart. Watching Deployments
		// straight from an uncompacted etcd lets WatchReplicas resume without a gap.
		"--watch-cache-sizes=deployments.apps#0",
		"--etcd-compaction-interval=0",
	}
	return c.StartAPIServer(ctx)
}

func (c *Cluster) startEtcd(ctx context.Context) (url string, err error) {
	url, peerURL := "http://"+FreeAddr().String(), "http://"+FreeAddr().String()
	etcd, err := c.Run("etcd", c.tools.etcd,
		"--data-dir="+filepath.Join(c.scratch, "etcd"),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync", // the data is thrown away, and a slow disk would blur timings
	)
	if err != nil {
		return "", err
	}
	return url, etcd.await(ctx, answersOK(http.DefaultClient, url+"/health"))
}

// StartAPIServer undoes StopAPIServer. It returns once the server is ready, at
// the same address and with the same data.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if c.apiServer != nil {
		return errors.New("the API server has not been stopped")
	}
	client, err := rest.HTTPClientFor(c.admin)
	if err != nil {
		return err
	}
	if c.apiServer, err = c.Run("kube-apiserver", c.tools.apiServer, c.apiServerArgs...); err != nil {
		return err
	}
	return c.apiServer.await(ctx, answersOK(client, c.admin.Host+"/readyz"))
}

// StopAPIServer kills the API server. Pods and all other processes run on.
func (c *Cluster) StopAPIServer() {
	if c.apiServer != nil {
		c.apiServer.Kill()
		c.apiServer = nil
	}
}

func (c *Cluster) startControllers(ctx context.Context, hpaSync time.Duration) error {
	kubeconfig := c.path("kube-controller-manager.kubeconfig")
	if _, err := c.writeUserKubeconfig(kubeconfig, "system:kube-controller-manager"); err != nil {
		return err
	}
	manager, err := c.Run("kube-controller-manager", c.tools.controllerManager,
		"--kubeconfig="+kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--use-service-account-credentials",
		"--controllers=deployment,replicaset,statefulset,endpointslice,horizontalpodautoscaling,garbagecollector,serviceaccount,namespace",
		"--horizontal-pod-autoscaler-sync-period="+hpaSync.String(),
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
		"--feature-gates=WatchListClient=false", // etcd 3.4.16 cannot stream lists
	)
	if err != nil {
		return err
	}
	// No pod is admitted until a controller has made this account.
	accounts := c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(metav1.NamespaceDefault)
	return manager.await(ctx, func(ctx context.Context) error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
