# For "promtool test rules". Beside the series that should fire are some that should not.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - name: the last pod goes
    interval: 1m
    input_series:
      - {series: 'rouse_catalog_up{instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 15m, alertname: RouseAbsent}
      - eval_time: 16m
        alertname: RouseAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No pod of Rouse is being scraped. It is down, or no other alert about it can fire."}

  - name: links between the processes
    interval: 1m
    input_series:
      - {series: 'rouse_activators_reporting{instance="deaf"}', values: 0x20}
      - {series: 'rouse_activators_reporting{instance="started"}', values: 0 0 2x18}
      - {series: 'rouse_activators_reporting{instance="alone"}', values: 0x20}
      - {series: 'rouse_buffered_bytes{instance="alone"}', values: 0x20}
      - {series: 'rouse_scalers_connected{instance="none"}', values: 0x20}
      - {series: 'rouse_scalers_known{instance="none"}', values: 2x20}
      - {series: 'rouse_scalers_connected{instance="some"}', values: 1x20}
      - {series: 'rouse_scalers_known{instance="some"}', values: 2x20}
      - {series: 'rouse_scalers_connected{instance="rollout"}', values: 2x20}
      - {series: 'rouse_scalers_known{instance="rollout"}', values: 2x8 3 3 2x9}
    alert_rule_test:
      - eval_time: 2m
        alertname: RouseNoActivator
        exp_alerts:
          - exp_labels: {severity: critical, instance: deaf}
            exp_annotations: {summary: "The scaler deaf hears from no activator, so it sees no traffic."}
      - eval_time: 2m
        alertname: RouseNoScaler
        exp_alerts:
          - exp_labels: {severity: critical, instance: none}
            exp_annotations: {summary: "The activator none reaches no scaler, so its requests wake nothing."}
      - eval_time: 10m
        alertname: RouseScalerUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: some}
            exp_annotations: {summary: "The activator some misses a scaler, which may then give KEDA too low a number."}

  - name: the catalog
    interval: 1m
    input_series:
      - {series: 'rouse_catalog_up{instance="blind"}', values: 0x20}
      - {series: 'rouse_catalog_up{instance="blink"}', values: 1x3 0 0 1x14}
      - {series: 'rouse_invalid_objects{namespace="rouse", instance="a"}', values: 2x20}
      - {series: 'rouse_invalid_objects{namespace="rouse", instance="b"}', values: 2x20}
      - {series: 'rouse_invalid_objects{namespace="sound", instance="c"}', values: 0x20}
      - {series: 'rouse_name_conflicts{namespace="ml", model_name="llama", instance="a"}', values: 1x20}
      - {series: 'rouse_name_conflicts{namespace="ml", model_name="llama", instance="b"}', values: 1x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: RouseCatalogStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: blind}
            exp_annotations: {summary: blind does not see changes to models and pods. Its log says why.}
      - eval_time: 5m
        alertname: RouseInvalidObjects
        exp_alerts:
          - exp_labels: {severity: warning, namespace: rouse}
            exp_annotations: {summary: "ScaledObjects that Rouse cannot serve: 2. Run rouse check."}
      - {eval_time: 14m, alertname: RouseNameConflict}
      - eval_time: 15m
        alertname: RouseNameConflict
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: llama}
            exp_annotations: {summary: A name of ml/llama leads to another model.}

  - name: the lead changes hands, and is then lost
    interval: 1m
    input_series:
      - {series: 'rouse_pool_leader{namespace="rouse", instance="a"}', values: 1x4 0x15}
      - {series: 'rouse_pool_leader{namespace="rouse", instance="b"}', values: 0x5 1x4 0x9}
    alert_rule_test:
      - {eval_time: 5m, alertname: RousePoolsLeaderless}
      - {eval_time: 10m, alertname: RousePoolsLeaderless}
      - eval_time: 13m
        alertname: RousePoolsLeaderless
        exp_alerts:
          - exp_labels: {severity: critical, namespace: rouse}
            exp_annotations: {summary: "No scaler leads, so no model in a pool can wake. Check Rouse's right to write Leases."}

  - name: waits
    interval: 1m
    input_series:
      - {series: 'rouse_waiting{namespace="ml", model_name="crashes", cause="crash_loop", instance="a"}', values: 1 stale 1 stale 1 stale}
      - {series: 'rouse_waiting{namespace="ml", model_name="crashes", cause="crash_loop", instance="b"}', values: 1 stale 1 stale 1 stale}
      - {series: 'rouse_waiting{namespace="ml", model_name="recovers", cause="image_pull_failed"}', values: 1 stale}
      - {series: 'rouse_waiting{namespace="ml", model_name="paused", cause="paused"}', values: 1x30}
      - {series: 'rouse_waiting{namespace="ml", model_name="busy", cause="busy"}', values: 1x30}
      - {series: 'rouse_waiting{namespace="ml", model_name="large", cause="no_gpu", instance="a"}', values: 1x30}
      - {series: 'rouse_waiting{namespace="ml", model_name="large", cause="no_gpu", instance="b"}', values: 1x30}
      - {series: 'rouse_waiting{namespace="ml", model_name="slow", cause="pulling_image"}', values: 1x9 stale}
      - {series: 'rouse_waiting{namespace="ml", model_name="slow", cause="loading"}', values: _x10 1x20}
      - {series: 'rouse_waiting{namespace="ml", model_name="sluggish", cause="unparking"}', values: 1x30}
      - {series: 'rouse_waiting{namespace="ml", model_name="quick", cause="loading"}', values: _x15 1x5 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: RouseModelCannotWake}
      - eval_time: 5m
        alertname: RouseModelCannotWake
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml, model_name: crashes, cause: crash_loop}
            exp_annotations: {summary: "ml/crashes cannot wake: crash_loop. Run rouse status."}
      - {eval_time: 10m, alertname: RouseModelCannotWake}
      - eval_time: 15m
        alertname: RouseModelLacksRoom
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: large, cause: no_gpu}
            exp_annotations: {summary: "ml/large has nowhere to run: no_gpu."}
      - eval_time: 20m
        alertname: RouseWakeSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: slow}
            exp_annotations: {summary: ml/slow has been waking for 20 minutes.}
          - exp_labels: {severity: warning, namespace: ml, model_name: sluggish}
            exp_annotations: {summary: ml/sluggish has been waking for 20 minutes.}

  - name: failures, but not the clients' own
    interval: 1m
    input_series:
      - {series: 'rouse_requests_total{namespace="ml", model_name="sick", code="200", instance="a"}', values: 0+90x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="sick", code="502", instance="b"}', values: 0+5x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="sick", code="429", instance="b"}', values: 0+5x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="well", code="200"}', values: 0+50x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="well", code="400"}', values: 0+25x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="well", code="499"}', values: 0+24x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="well", code="503"}', values: 0+1x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="idle", code="503"}', values: 7x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="nightly", code="200"}', values: 0+50x20}
      - {series: 'rouse_requests_total{namespace="ml", model_name="nightly", code="429"}', values: 0+50x20}
      - {series: 'rouse_batch_deferred_total{namespace="ml", model_name="nightly"}', values: 0+50x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: RouseRequestsFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: sick}
            exp_annotations: {summary: 10% of the requests for ml/sick fail.}

  - name: ejected pods, but not a short ejection
    interval: 1m
    input_series:
      - {series: 'rouse_ejected_pods{namespace="ml", model_name="sick", instance="a"}', values: 1x10}
      - {series: 'rouse_ejected_pods{namespace="ml", model_name="sick", instance="b"}', values: 0x10}
      - {series: 'rouse_ejected_pods{namespace="ml", model_name="recovers"}', values: 1x8 0x2}
    alert_rule_test:
      - eval_time: 10m
        alertname: RousePodEjected
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: sick}
            exp_annotations: {summary: "A ready pod of ml/sick fails its requests, and gets none. Run rouse status."}

  - name: slow first tokens, but not those of a model that has just woken
    interval: 1m
    input_series:
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="full", le="30"}', values: 0+5x20}
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="full", le="60"}', values: 0+10x20}
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="full", le="+Inf"}', values: 0+10x20}
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="naps", le="30"}', values: 0+5x20}
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="naps", le="60"}', values: 0+10x20}
      - {series: 'rouse_time_to_first_token_seconds_bucket{namespace="ml", model_name="naps", le="+Inf"}', values: 0+10x20}
      - {series: 'rouse_wake_duration_seconds_count{namespace="ml", model_name="naps"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: RouseFirstTokenSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: full}
            exp_annotations: {summary: A tenth of the streams of ml/full wait over 30 s for a token. Run rouse status.}

  - name: slow tokens
    interval: 1m
    input_series:
      - {series: 'rouse_time_per_output_token_seconds_bucket{namespace="ml", model_name="full", le="0.5"}', values: 0+5x20}
      - {series: 'rouse_time_per_output_token_seconds_bucket{namespace="ml", model_name="full", le="1"}', values: 0+10x20}
      - {series: 'rouse_time_per_output_token_seconds_bucket{namespace="ml", model_name="full", le="+Inf"}', values: 0+10x20}
      - {series: 'rouse_time_per_output_token_seconds_bucket{namespace="ml", model_name="fine", le="0.5"}', values: 0+10x20}
      - {series: 'rouse_time_per_output_token_seconds_bucket{namespace="ml", model_name="fine", le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: RouseTokensSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, model_name: full}
            exp_annotations: {summary: A tenth of the streams of ml/full get under two tokens a second. Run rouse status.}
