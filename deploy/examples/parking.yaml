# Two vLLM models that take turns on one 24 GiB card. The one that gives way is parked, and is
# back in seconds. Run Rouse with --pool=card=1.
# It needs Kubernetes 1.34 and NVIDIA's DRA driver. It has not been run on a GPU.

# Every pod that names this claim gets the same card.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: card
spec:
  devices:
    requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.nvidia.com
---
# In dev mode, whoever reaches vLLM's port can put it to sleep or replace its weights.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: card
spec:
  podSelector:
    matchLabels: {pool: card}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8000
      from:
        # The activators, and the scalers, which park and unpark.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: rouse}
          podSelector:
            matchLabels: {app.kubernetes.io/name: rouse}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sql
spec:
  replicas: 0
  # The card has no room for a rolling update.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: sql}
  template:
    metadata:
      labels: {app: sql, pool: card}
    spec:
      terminationGracePeriodSeconds: 600
      resourceClaims:
        - {name: gpu, resourceClaimName: card}
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args:
            - Qwen/Qwen2.5-Coder-7B-Instruct
            - --served-model-name=sql
            - --max-model-len=8192
            - --enable-sleep-mode
            # vLLM exits unless this much is free, so it must leave room for the parked model.
            - --gpu-memory-utilization=0.85
          env:
            # Turns on the routes /sleep, /wake_up and /is_sleeping.
            - {name: VLLM_SERVER_DEV_MODE, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          lifecycle:
            # Waits until the port 8000 has no connection, so that no request is cut.
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8000 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
          resources:
            claims:
              - name: gpu
            # Parking moves the 15 GB of weights here. Too little shows only at the first parking.
            requests: {memory: 32Gi}
            limits: {memory: 32Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sql
spec:
  selector: {app: sql}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sql
spec:
  scaleTargetRef:
    name: sql
  maxReplicaCount: 1
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        pool: card
        park: vllm
        # The same as --gpu-memory-utilization.
        gpus: "0.85"
        # A parked vLLM keeps about 2 GiB of the card.
        parkedGPUs: "0.1"
        wakeTimeout: 10m
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: support
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: support}
  template:
    metadata:
      labels: {app: support, pool: card}
    spec:
      terminationGracePeriodSeconds: 600
      resourceClaims:
        - {name: gpu, resourceClaimName: card}
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args:
            - Qwen/Qwen2.5-7B-Instruct
            - --served-model-name=support
            - --max-model-len=8192
            - --enable-sleep-mode
            - --gpu-memory-utilization=0.85
          env:
            - {name: VLLM_SERVER_DEV_MODE, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          lifecycle:
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8000 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
          resources:
            claims:
              - name: gpu
            requests: {memory: 32Gi}
            limits: {memory: 32Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: support
spec:
  selector: {app: support}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: support
spec:
  scaleTargetRef:
    name: support
  maxReplicaCount: 1
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        pool: card
        park: vllm
        gpus: "0.85"
        parkedGPUs: "0.1"
        wakeTimeout: 10m
