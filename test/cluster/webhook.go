package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
)

const webhookRegistration = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: keda-%[1]s}
webhooks:
  - name: scaledobjects.keda.sh
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %[2]q, caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{apiGroups: [keda.sh], apiVersions: [v1alpha1], resources: [scaledobjects], operations: [CREATE]}]
`

// onlyTheWebhookRefuses has an idleReplicaCount with no minimum.
const onlyTheWebhookRefuses = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: probe},
  spec: {scaleTargetRef: {name: probe}, idleReplicaCount: 1, triggers: [{type: cron, metadata: {}}]}}`

// StartKEDAWebhook has KEDA's admission webhook judge the new ScaledObjects of one
// namespace. The others go without, so that tests can make objects that it would refuse.
// After the process is killed, that namespace takes no more.
func (c *Cluster) StartKEDAWebhook(ctx context.Context, namespace string) (*Process, error) {
	program, err := Installed("keda/webhooks")
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, "keda", "keda-operator")
	if err != nil {
		return nil, err
	}
	certs, err := c.writeCert("keda-webhook-" + namespace)
	if err != nil {
		return nil, err
	}
	addr := FreeAddr()
	webhook, err := c.RunWithEnv("keda-webhook", program, []string{"KUBECONFIG=" + kubeconfig}, []string{
		"--cert-dir=" + certs, fmt.Sprint("--port=", addr.Port()), "--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--cache-miss-to-direct-client", "--kube-api-qps=200",
	})
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(c.admin)
	if err != nil {
		return nil, err
	}
	url := "https://" + addr.String() + "/validate-keda-sh-v1alpha1-scaledobject"
	if err := webhook.await(ctx, answersOK(client, url)); err != nil {
		return nil, err
	}
	if err := c.Apply(ctx, fmt.Sprintf(webhookRegistration, namespace, url, base64.StdEncoding.EncodeToString(c.ca.pem))); err != nil {
		return nil, err
	}
	// The API server takes a moment to start calling it.
	return webhook, webhook.await(ctx, func(ctx context.Context) error {
		_, err := c.Kubectl(ctx, "---\n"+onlyTheWebhookRefuses, "create", "--namespace="+namespace, "--dry-run=server", "--filename=-")
		if err != nil && strings.Contains(err.Error(), "denied the request") {
			return nil
		}
		return errors.Join(errors.New("the webhook is not yet called"), err)
	})
}
