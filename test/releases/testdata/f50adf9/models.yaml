# Between them, these entries use every key that this release added to a model file.
pools:
  cards: {devices: [0, GPU-5a1c], maxParked: 7}
  research: {gpus: 4, namespaces: [lab], maxParked: 0}
models:
  - &served
    model: qwen
    command: |
      llama-server -m "my models/qwen.gguf"  # Quotes, a comment and a second line.
        --port ${PORT} --chat-template-kwargs '{"think": false}' --prefix $HOME\ *
    renamedAliases: [gpt-4o]
    contextLength: 8192
    affinity: prefix
    pool: cards
    gpus: 0.5
  - <<: *served
    model: llama3.2
    renamedAliases: [gpt-4o-mini]
    command: [ollama, serve]
    env:
      OLLAMA_HOST: 127.0.0.1:${PORT}
      OLLAMA_NO_CLOUD: 1
    park: ollama
    parkedGPUs: 0.1
  - model: deepseek
    namespace: lab
    command: vllm serve deepseek --port=${PORT} --enable-sleep-mode
    env: {VLLM_SERVER_DEV_MODE: 1}
    pool: research
    park: vllm
