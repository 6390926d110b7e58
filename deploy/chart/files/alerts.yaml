groups:
  - name: rouse
    rules:
      - alert: RouseAbsent
        expr: absent(rouse_catalog_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pod of Rouse is being scraped. It is down, or no other alert about it can fire.

      - alert: RouseNoActivator
        # Only an activator has rouse_buffered_bytes, and it needs no report to know its own count.
        expr: rouse_activators_reporting == 0 unless rouse_buffered_bytes
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The scaler {{ $labels.instance }} hears from no activator, so it sees no traffic.

      - alert: RouseNoScaler
        expr: rouse_scalers_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The activator {{ $labels.instance }} reaches no scaler, so its requests wake nothing.

      - alert: RouseScalerUnreachable
        expr: (rouse_scalers_connected > 0) < rouse_scalers_known
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The activator {{ $labels.instance }} misses a scaler, which may then give KEDA too low a number.

      - alert: RouseCatalogStale
        expr: rouse_catalog_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not see changes to models and pods. Its log says why."

      - alert: RouseInvalidObjects
        expr: max by (namespace) (rouse_invalid_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ScaledObjects that Rouse cannot serve: {{ $value }}. Run rouse check."

      - alert: RousePoolsLeaderless
        expr: max by (namespace) (rouse_pool_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scaler leads, so no model in a pool can wake. Check Rouse's right to write Leases.

  - name: rouse-models
    rules:
      - alert: RouseModelCannotWake
        # The range bridges the moments in which a failing pod is starting again.
        expr: >-
          max by (namespace, model_name, cause) (max_over_time(rouse_waiting{
          cause=~"pod_refused|image_pull_failed|crash_loop|out_of_memory|unreachable|keda_not_reacting|misconfigured"}[3m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.model_name }} cannot wake: {{ $labels.cause }}. Run rouse status."

      - alert: RouseModelLacksRoom
        expr: max by (namespace, model_name, cause) (rouse_waiting{cause=~"no_gpu|unschedulable|waiting_for_pool"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.model_name }} has nowhere to run: {{ $labels.cause }}."

      - alert: RouseWakeSlow
        expr: max by (namespace, model_name) (rouse_waiting{cause=~"starting|pulling_image|loading|unparking"})
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.model_name }} has been waking for 20 minutes."

      - alert: RouseRequestsFailing
        # Batch work is meant to give way. The "or" keeps the models that have no series for it.
        expr: >-
          (sum by (namespace, model_name) (rate(rouse_requests_total{code=~"5..|429"}[5m]))
          - sum by (namespace, model_name) (rate(rouse_batch_deferred_total[5m]) or 0 * rate(rouse_requests_total[5m])))
          / sum by (namespace, model_name) (rate(rouse_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.namespace }}/{{ $labels.model_name }} fail."

      - alert: RouseFirstTokenSlow
        # The first clients of a model that sleeps are expected to wait.
        expr: >-
          histogram_quantile(0.9, sum by (namespace, model_name, le) (rate(rouse_time_to_first_token_seconds_bucket[5m]))) > 30
          unless on (namespace, model_name) increase(rouse_wake_duration_seconds_count[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the streams of {{ $labels.namespace }}/{{ $labels.model_name }} wait over 30 s for a token. Run rouse status.

      - alert: RouseTokensSlow
        expr: >-
          histogram_quantile(0.9, sum by (namespace, model_name, le) (rate(rouse_time_per_output_token_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the streams of {{ $labels.namespace }}/{{ $labels.model_name }} get under two tokens a second. Run rouse status.

      - alert: RousePodEjected
        expr: max by (namespace, model_name) (rouse_ejected_pods) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A ready pod of {{ $labels.namespace }}/{{ $labels.model_name }} fails its requests, and gets none. Run rouse status.

      - alert: RouseNameConflict
        expr: max by (namespace, model_name) (rouse_name_conflicts) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A name of {{ $labels.namespace }}/{{ $labels.model_name }} leads to another model.
