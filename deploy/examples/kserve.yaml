# From this, KServe generates a ScaledObject that Rouse serves as it is.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: qwen
  annotations:
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/autoscalerClass: keda
spec:
  predictor:
    minReplicas: 0
    # KEDA rejects the ScaledObject if this is left out.
    maxReplicas: 4
    model:
      modelFormat:
        name: huggingface
      storageUri: hf://Qwen/Qwen2.5-1.5B-Instruct
      args: [--model_name=qwen]
      resources:
        limits: {nvidia.com/gpu: 1}
    autoScaling:
      metrics:
        # With no metricNames, KServe adds no collector. Rouse reads the pods itself.
        - type: PodMetric
          podmetric:
            metric:
              backend: opentelemetry
              serverAddress: rouse-scaler.rouse:50051
              query: vllm:num_requests_running
            target:
              type: Value
              value: "4"
