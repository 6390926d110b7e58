# Between them, these entries use every key that a model file could have.
pools:
  main: 2
  research: {gpus: 4.5, namespaces: [lab]}
models:
  - model: meta/llama:8b
    name: llama
    aliases: [llama-sql, llama-chat]
    servedName: llama
    endpoints: [127.0.0.1:8001, 127.0.0.1:8002]
    readinessPath: /ready
    window: 20
    capacityRPS: 2.5
    minReplicasOnWake: 2
    maxReplicas: 3
    idleTimeout: 5m
    wakeTimeout: 10m
    holdTimeout: 1m30s
    maxHeld: 50
    heartbeatAfter: 0
    maxConcurrency: 16
    fallbackModel: small
    fallbackAfter: 2s
  - model: small
    name: small-l4
    cost: 1
    pool: main
    gpus: 0.5
    priority: -1
    minStay: 45s
    maxWait: 2m
  - model: small
    name: small-h100
    cost: 4
    capacityRPS: 6
  - model: deepseek
    namespace: lab
    pool: research
    gpus: 2
    podMetric: "vllm:num_requests_waiting"
    podMetricTarget: 500m
  - name: prefill
    namespace: lab
    follows: deepseek
    minRatio: 0.5
    maxRatio: 2
  - name: wiki
    hosts: wiki.example.com, *.wiki.example.com
    pathPrefix: /pages
    stripPrefix: true
