package scaffold

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
)

// A template keeps the order and the comments that marshalling would lose.
var manifest = template.Must(template.New("").Funcs(template.FuncMap{"text": yamlString}).Parse(`{{with .Service -}}
apiVersion: v1
kind: Service
metadata:
  name: {{text .Name}}
  namespace: {{text $.Namespace}}
  annotations:
    ` + madeByAnnotation + `: rouse init
spec:
  selector:
    {{- range $key, $value := .Selector}}
    {{text $key}}: {{text $value}}
    {{- end}}
  ports:
    - name: http
      port: 80
      targetPort: {{.TargetPort}}
---
{{end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{text .Name}}
  namespace: {{text .Namespace}}
spec:
  scaleTargetRef:
    {{- if not .Target.IsDeployment}}
    apiVersion: {{text .Target.APIVersion}}
    kind: {{text .Target.Kind}}
    {{- end}}
    name: {{text .Target.Name}}
  {{- with .IdleReplicas}}
  idleReplicaCount: {{.}}
  {{- end}}
  minReplicaCount: {{.MinReplicas}}
  maxReplicaCount: {{.MaxReplicas}}
  pollingInterval: {{.Polling}}
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: {{.Cooldown}}
  # Until Rouse has first called it active, a running workload is left up this long.
  initialCooldownPeriod: 300
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          # Go to the desired number in one step.
          policies:
            - type: Pods
              value: 1000
              periodSeconds: 1
        scaleDown:
          stabilizationWindowSeconds: {{.Stabilization}}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: {{text .Address}}
        {{- range $key, $value := .Settings}}
        {{text $key}}: {{text $value}}
        {{- end}}
`))

// render makes the plan's manifests. existing may be nil.
func (p *Plan) render(existing *Existing) error {
	var text, out bytes.Buffer
	if err := manifest.Execute(&text, p); err != nil {
		return err
	}
	objects, err := yamlnode.Documents(text.Bytes())
	if err == nil && existing != nil {
		err = p.carryOver(objects[len(objects)-1], existing)
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, object := range objects {
		err = errors.Join(err, encoder.Encode(object))
	}
	err = errors.Join(err, encoder.Close())
	p.manifests = out.Bytes()
	return err
}

// WriteYAML writes the plan's objects.
func (p *Plan) WriteYAML(w io.Writer) error {
	_, err := w.Write(p.manifests)
	return err
}

// yamlString quotes a string if YAML would take it for anything else.
func yamlString(s string) (string, error) {
	var node yaml.Node
	if err := node.Encode(s); err != nil {
		return "", err
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	data, err := yaml.Marshal(&node)
	return strings.TrimSuffix(string(data), "\n"), err
}
