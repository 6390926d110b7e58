# docs/install.md describes each value.

# No image is published: build one with "make image", and push it.
image:
  repository: rouse
  tag: dev
imagePullSecrets: []

# "split" is activators that report to scalers. "all-in-one" is one pod.
shape: split
# Count mirrored requests, and forward none.
mirror: false
# Where the models are, in order of precedence. Empty means everywhere.
watchNamespaces: []

# Record wakes, evictions and mistakes as Events of each ScaledObject.
events: true
# For example: {main: {gpus: 8}, card: {gpus: 1, maxParked: 7}, research: {gpus: 4, namespaces: [lab]}}
pools: {}
# With both of these false, Rouse can change no workload and no pod.
directScale: null # true, unless mirror is
directScaleDown: null # true, unless mirror is
# Whether to create the cluster-wide policy that confines directScaleDown's right to patch pods.
admissionPolicy: true

# The origins whose pages may call models, such as https://chat.example.com, or "*".
corsOrigins: []

# Secrets are named here, never made: they must exist in Rouse's namespace.
apiKeys:
  secretName: ""
remotes:
  secretName: ""
tls:
  traffic:
    secretName: ""
  grpc:
    secretName: ""
    mutual: false

activator:
  replicas: null # 2, or 1 if all in one
  drainTimeoutSeconds: 600
  extraArgs: []
  resources:
    requests:
      cpu: 250m
      memory: 512Mi
    limits:
      memory: 2Gi # The most that it can take with the default --max-buffered. See docs/limits.md.

scaler:
  replicas: null # 2, or none if all in one
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi

networkPolicy:
  enabled: true
  kedaNamespace: keda
  # Lists of NetworkPolicy peers. Empty admits all.
  trafficFrom: []
  adminFrom: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false
  labels: {}

# These go to every pod.
extraArgs: []
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
