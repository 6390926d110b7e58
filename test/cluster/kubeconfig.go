package cluster

import (
	"context"
	"crypto/x509/pkix"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// AdminKubeconfig returns the path of a kubeconfig with every permission.
func (c *Cluster) AdminKubeconfig() string { return c.path("admin.kubeconfig") }

// ServiceAccountKubeconfig returns the path of a kubeconfig with a real token
// of an existing service account, so that its user is held to that account's RBAC.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	accounts := c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(namespace)
	granted, err := create(ctx, accounts, &authenticationv1.TokenRequest{
		TypeMeta:   metav1.TypeMeta{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(credentialLifetime.Seconds()))},
	}, "token")
	if err != nil {
		return "", fmt.Errorf("request a token for %s/%s: %w", namespace, name, err)
	}
	// An account may be asked for again while a process reads its earlier file.
	path := c.path(fmt.Sprintf("%s.%s.%d.kubeconfig", namespace, name, c.tokens.Add(1)))
	return path, c.writeKubeconfig(path, namespace, &clientcmdapi.AuthInfo{Token: granted.Status.Token})
}

// writeUserKubeconfig writes a kubeconfig that names its user by certificate.
func (c *Cluster) writeUserKubeconfig(path, user string, groups ...string) (Cert, error) {
	cert, err := c.ca.issue(pkix.Name{CommonName: user, Organization: groups})
	if err != nil {
		return Cert{}, err
	}
	auth := &clientcmdapi.AuthInfo{ClientCertificateData: cert.Cert, ClientKeyData: cert.Key}
	return cert, c.writeKubeconfig(path, metav1.NamespaceDefault, auth)
}

func (c *Cluster) writeKubeconfig(path, namespace string, auth *clientcmdapi.AuthInfo) error {
	const name = "rouse-test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.admin.Host, CertificateAuthorityData: c.ca.pem}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: auth},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}
