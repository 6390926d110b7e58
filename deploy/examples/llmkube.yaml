# Lets an LLMKube InferenceService named "phi" sleep. It must not set
# spec.autoscaling, nor be a member of a ModelPool: those write replicas too.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: phi
spec:
  scaleTargetRef:
    apiVersion: inference.llmkube.dev/v1alpha1
    kind: InferenceService
    name: phi
  # Its /scale has no selector, so the HPA could not go higher.
  maxReplicaCount: 1
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        readinessPath: /health
        idleTimeout: 5m
