image:
  # No image is published. Build one with `make image`, and push it
  repository: rouse
  # Its tag, which may end in `@sha256:` and a digest
  tag: dev
# The pod field of that name, for every pod
imagePullSecrets: []

# `split` is activators that report to scalers. `all-in-one` is one pod
shape: split
# Count mirrored requests, and forward none
mirror: false
# The namespaces that hold models, in order of precedence. They must exist. Rouse then gets
# Roles in each, and no ClusterRole. Empty means all
watchNamespaces: []

# Record wakes, evictions and mistakes as Events of each ScaledObject
events: true
# GPU pools, such as `{main: {gpus: 8}, research: {gpus: 4, namespaces: [lab]}}`. A pool also
# takes `maxParked`, the most models that it keeps parked, which is otherwise 4
pools: {}
# Let Rouse add replicas without waiting for the HPA. Null means true, unless `mirror` is
directScale: null
# Let Rouse drain the pods with the least to do, and then remove them. Null means the same.
# With both of these false, Rouse can change no workload and no pod
directScaleDown: null
# With `directScaleDown`, create the cluster-wide policy that confines its right to patch pods
admissionPolicy: true

# The origins whose pages may call models, such as `https://chat.example.com`, or `*`
corsOrigins: []

apiKeys:
  # A Secret whose entry `keys` is the key file. Every Secret must exist in Rouse's namespace
  secretName: ""
remotes:
  # A Secret whose entry `remotes.yaml` is the remotes file
  secretName: ""
tls:
  traffic:
    # A Secret with `tls.crt` and `tls.key`, for TLS from clients. The Service's port becomes 443
    secretName: ""
  grpc:
    # A Secret with those and `ca.crt`, for TLS on the gRPC port
    secretName: ""
    # Whether that port's clients need certificates
    mutual: false

activator:
  # The number of pods. Null means 2, or 1 if all in one
  replicas: null
  # How long a stopping activator waits for open requests. The pod's grace period is set to match
  drainTimeoutSeconds: 600
  # Flags for the activators alone, such as `--max-body=200Mi`
  extraArgs: []
  # The limit is the most that it can take with the default `--max-buffered`. `GOMEMLIMIT` is set
  # to four fifths of it
  resources:
    requests:
      cpu: 250m
      memory: 512Mi
    limits:
      memory: 2Gi

scaler:
  # The number of pods. Null means 2, or none if all in one
  replicas: null
  # The limit is enough for 5,000 models
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi

networkPolicy:
  # Create the NetworkPolicy, which lets only KEDA and the activators reach the gRPC port
  enabled: true
  # The namespace in which KEDA runs. If it is wrong, no model wakes
  kedaNamespace: keda
  # The NetworkPolicy peers that may reach the traffic port. Empty admits all
  trafficFrom: []
  # The same for the admin port
  adminFrom: []

monitoring:
  # Create a ServiceMonitor, for the Prometheus Operator
  serviceMonitor: false
  # Create a PrometheusRule with the alerts
  prometheusRule: false
  # Create a ConfigMap with the dashboard, for Grafana's sidecar
  dashboard: false
  # Labels for those three objects
  labels: {}

# Flags for every pod, such as `--window=1m`. A flag that has a value of its own is refused
extraArgs: []
# Entries for every container's `env`, such as the `OTEL_*` variables
extraEnv: []
# Annotations for every pod
podAnnotations: {}
# Labels for every pod
podLabels: {}
# The pod field of that name, for every pod
nodeSelector: {}
# The pod field of that name, for every pod
tolerations: []
# The pod field of that name, for every pod
affinity: {}
# The pod field of that name. Empty spreads the pods over nodes, where possible
topologySpreadConstraints: []
# The pod field of that name, for every pod
priorityClassName: ""
