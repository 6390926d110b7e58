# Every value that the chart had, none at its default unless another rules that out.
image: {repository: registry.example/rouse, tag: v1}
imagePullSecrets: [{name: pull}]
shape: split
mirror: false
watchNamespaces: [default, lab]
pools:
  main: {gpus: 2, maxParked: 7}
  research: {gpus: 4.5, namespaces: [lab]}
directScale: true
directScaleDown: true
events: false
corsOrigins: ["https://chat.example.com"]
apiKeys: {secretName: keys}
tls:
  traffic: {secretName: front}
  grpc: {secretName: inner, mutual: true}
activator:
  replicas: 3
  drainTimeoutSeconds: 900
  extraArgs: [--max-body=200Mi, --allow-routes=/sleep, --access-log=-]
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 3Gi}}
scaler:
  replicas: 3
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
networkPolicy:
  enabled: true
  kedaNamespace: scaling
  trafficFrom: [{ipBlock: {cidr: 10.1.0.0/16}}]
  adminFrom: [{podSelector: {matchLabels: {app: prometheus}}}]
monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true, labels: {release: stack}}
extraArgs: [--window=1m]
extraEnv: [{name: OTEL_SERVICE_NAME, value: rouse}]
podAnnotations: {note: kept}
podLabels: {team: ml}
nodeSelector: {disk: ssd}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
priorityClassName: high
