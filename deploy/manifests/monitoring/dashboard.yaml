# Made from deploy/chart by "make manifests". Do not edit.
---
# For Grafana's dashboard sidecar.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rouse-dashboard
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
    grafana_dashboard: "1"
data:
  rouse.json: |
    {
      "uid": "rouse",
      "title": "Rouse",
      "tags": ["rouse"],
      "schemaVersion": 39,
      "graphTooltip": 1,
      "refresh": "30s",
      "time": {"from": "now-3h", "to": "now"},
      "templating": {
        "list": [
          {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
          {
            "name": "namespace",
            "label": "Namespace",
            "type": "query",
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "query": "label_values(rouse_requests_held, namespace)",
            "refresh": 2,
            "sort": 1,
            "multi": true,
            "includeAll": true,
            "allValue": ".*",
            "current": {"text": "All", "value": "$__all"}
          },
          {
            "name": "model",
            "label": "Model",
            "type": "query",
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "query": "label_values(rouse_requests_held{namespace=~\"$namespace\"}, model_name)",
            "refresh": 2,
            "sort": 1,
            "multi": true,
            "includeAll": true,
            "allValue": ".*",
            "current": {"text": "All", "value": "$__all"}
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "stat",
          "title": "Awake",
          "description": "Models with a ready pod.",
          "gridPos": {"x": 0, "y": 0, "w": 3, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (namespace, model_name) (rouse_ready_pods{namespace=~\"$namespace\", model_name=~\"$model\"}) > bool 0)",
              "instant": true
            }
          ]
        },
        {
          "id": 34,
          "type": "stat",
          "title": "Parked",
          "description": "Models that keep one pod, whose server has freed its GPUs.",
          "gridPos": {"x": 3, "y": 0, "w": 3, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (namespace, model_name) (rouse_parked{namespace=~\"$namespace\", model_name=~\"$model\"})) or vector(0)",
              "instant": true
            }
          ]
        },
        {
          "id": 2,
          "type": "stat",
          "title": "At zero",
          "description": "Models with no ready pod that are not parked.",
          "gridPos": {"x": 6, "y": 0, "w": 3, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "count(max by (namespace, model_name) (rouse_ready_pods{namespace=~\"$namespace\", model_name=~\"$model\"}) == 0 unless max by (namespace, model_name) (rouse_parked{namespace=~\"$namespace\", model_name=~\"$model\"}) == 1) or vector(0)",
              "instant": true
            }
          ]
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Ready pods",
          "description": "Of all models.",
          "gridPos": {"x": 9, "y": 0, "w": 3, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (namespace, model_name) (rouse_ready_pods{namespace=~\"$namespace\", model_name=~\"$model\"}))",
              "instant": true
            }
          ]
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Held",
          "description": "Requests that wait for a pod. Summed over activators alone, since each scaler repeats their sum.",
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(rouse_requests_held{namespace=~\"$namespace\", model_name=~\"$model\"} and rouse_ready_pods)",
              "instant": true
            }
          ]
        },
        {
          "id": 5,
          "type": "stat",
          "title": "Replica-hours",
          "description": "Ready pods, summed over the time range shown.",
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 1, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum_over_time(sum(max by (namespace, model_name) (rouse_ready_pods{namespace=~\"$namespace\", model_name=~\"$model\"}))[$__range:15s]) * 15 / 3600",
              "instant": true
            }
          ]
        },
        {
          "id": 6,
          "type": "stat",
          "title": "Invalid objects",
          "description": "ScaledObjects that Rouse cannot serve, in any namespace. rouse check says why.",
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {
            "defaults": {
              "decimals": 0,
              "color": {"mode": "thresholds"},
              "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}
            },
            "overrides": []
          },
          "targets": [{"refId": "A", "expr": "max(rouse_invalid_objects)", "instant": true}]
        },
        {"id": 7, "type": "row", "title": "Demand", "gridPos": {"x": 0, "y": 4, "w": 24, "h": 1}},
        {
          "id": 8,
          "type": "timeseries",
          "title": "Request rate",
          "description": "Arrivals over each model's window: what its replicas are worked out from.",
          "gridPos": {"x": 0, "y": 5, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, model_name) (rouse_request_rate{namespace=~\"$namespace\", model_name=~\"$model\"})",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Replicas",
          "description": "What Rouse asks for, and what takes traffic. A parked model has one desired and none ready.",
          "gridPos": {"x": 8, "y": 5, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, model_name) (rouse_desired_replicas{namespace=~\"$namespace\", model_name=~\"$model\"})",
              "legendFormat": "{{namespace}}/{{model_name}} desired"
            },
            {
              "refId": "B",
              "expr": "max by (namespace, model_name) (rouse_ready_pods{namespace=~\"$namespace\", model_name=~\"$model\"})",
              "legendFormat": "{{namespace}}/{{model_name}} ready"
            }
          ]
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Open requests",
          "description": "On a pod, and waiting for one.",
          "gridPos": {"x": 16, "y": 5, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (namespace, model_name) (rouse_requests_in_flight{namespace=~\"$namespace\", model_name=~\"$model\"} and rouse_ready_pods)",
              "legendFormat": "{{namespace}}/{{model_name}} in flight"
            },
            {
              "refId": "B",
              "expr": "sum by (namespace, model_name) (rouse_requests_held{namespace=~\"$namespace\", model_name=~\"$model\"} and rouse_ready_pods)",
              "legendFormat": "{{namespace}}/{{model_name}} held"
            }
          ]
        },
        {"id": 11, "type": "row", "title": "Waits", "gridPos": {"x": 0, "y": 13, "w": 24, "h": 1}},
        {
          "id": 12,
          "type": "state-timeline",
          "title": "Why models wait",
          "description": "A bar for as long as a model's requests wait, or it cannot wake. rouse status has the detail.",
          "gridPos": {"x": 0, "y": 14, "w": 24, "h": 7},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"color": {"mode": "fixed", "fixedColor": "orange"}, "noValue": "No model has waited"}, "overrides": []},
          "options": {"showValue": "never", "legend": {"showLegend": false}},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, model_name, cause) (rouse_waiting{namespace=~\"$namespace\", model_name=~\"$model\"})",
              "legendFormat": "{{namespace}}/{{model_name}}: {{cause}}"
            }
          ]
        },
        {
          "id": 13,
          "type": "timeseries",
          "title": "Time to first byte",
          "description": "95th percentile, from arrival to the pod's headers.",
          "gridPos": {"x": 0, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.95, sum by (namespace, model_name, le) (rate(rouse_time_to_first_byte_seconds_bucket{namespace=~\"$namespace\", model_name=~\"$model\"}[$__rate_interval])))",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 14,
          "type": "timeseries",
          "title": "Time held",
          "description": "95th percentile, of held requests only.",
          "gridPos": {"x": 8, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.95, sum by (namespace, model_name, le) (rate(rouse_hold_duration_seconds_bucket{namespace=~\"$namespace\", model_name=~\"$model\"}[$__rate_interval])))",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 15,
          "type": "timeseries",
          "title": "Time to wake",
          "description": "The mean since the activators started, from the first held request to a ready pod.",
          "gridPos": {"x": 16, "y": 21, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (namespace, model_name) (rouse_wake_duration_seconds_sum{namespace=~\"$namespace\", model_name=~\"$model\"}) / sum by (namespace, model_name) (rouse_wake_duration_seconds_count{namespace=~\"$namespace\", model_name=~\"$model\"})",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 35,
          "type": "timeseries",
          "title": "Time to first token",
          "description": "90th percentile of streams, from arrival.",
          "gridPos": {"x": 0, "y": 29, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.9, sum by (namespace, model_name, le) (rate(rouse_time_to_first_token_seconds_bucket{namespace=~\"$namespace\", model_name=~\"$model\"}[$__rate_interval])))",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 36,
          "type": "timeseries",
          "title": "Time per output token",
          "description": "90th percentile of streams.",
          "gridPos": {"x": 8, "y": 29, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.9, sum by (namespace, model_name, le) (rate(rouse_time_per_output_token_seconds_bucket{namespace=~\"$namespace\", model_name=~\"$model\"}[$__rate_interval])))",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 37,
          "type": "timeseries",
          "title": "Capacity of a replica",
          "description": "The requests a second that one replica is taken to handle.",
          "gridPos": {"x": 16, "y": 29, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "label_join(max by (namespace, model_name, workload) (rouse_replica_capacity_rps{namespace=~\"$namespace\", model_name=~\"$model\"}), \"name\", \" \", \"model_name\", \"workload\")",
              "legendFormat": "{{namespace}}/{{name}}"
            }
          ]
        },
        {"id": 16, "type": "row", "title": "Answers", "gridPos": {"x": 0, "y": 37, "w": 24, "h": 1}},
        {
          "id": 17,
          "type": "timeseries",
          "title": "By status",
          "description": "499 means that the client left first.",
          "gridPos": {"x": 0, "y": 38, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (code) (rate(rouse_requests_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__rate_interval]))",
              "legendFormat": "{{code}}"
            }
          ]
        },
        {
          "id": 18,
          "type": "timeseries",
          "title": "Rouse's own errors",
          "description": "For all models, and for requests that named none.",
          "gridPos": {"x": 12, "y": 38, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps", "min": 0}, "overrides": []},
          "targets": [{"refId": "A", "expr": "sum by (reason) (rate(rouse_errors_total[$__rate_interval]))", "legendFormat": "{{reason}}"}]
        },
        {"id": 27, "type": "row", "title": "Tokens and savings", "gridPos": {"x": 0, "y": 46, "w": 24, "h": 1}},
        {
          "id": 28,
          "type": "stat",
          "title": "GPU-hours saved",
          "description": "Against each model staying up at minReplicasOnWake, over the time range shown. Outside a pool, a replica counts as one GPU.",
          "gridPos": {"x": 0, "y": 47, "w": 8, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 1, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum_over_time(sum(max by (namespace, model_name) (rouse_saved_gpus{namespace=~\"$namespace\", model_name=~\"$model\"}))[$__range:15s]) * 15 / 3600",
              "instant": true
            }
          ]
        },
        {
          "id": 29,
          "type": "stat",
          "title": "Tokens",
          "description": "Input and output, over the time range shown.",
          "gridPos": {"x": 8, "y": 47, "w": 8, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(increase(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type!=\"cached\"}[$__range]))",
              "instant": true
            }
          ]
        },
        {
          "id": 30,
          "type": "stat",
          "title": "Answers without usage",
          "description": "Their tokens are missing from these panels, in whole or in part. Over the time range shown.",
          "gridPos": {"x": 16, "y": 47, "w": 8, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"decimals": 0, "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(increase(rouse_answers_without_usage_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range]))",
              "instant": true
            }
          ]
        },
        {
          "id": 31,
          "type": "timeseries",
          "title": "Tokens by model",
          "description": "Per second, counted when each answer ends.",
          "gridPos": {"x": 0, "y": 51, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (namespace, model_name, type) (rate(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type!=\"cached\"}[$__rate_interval]))",
              "legendFormat": "{{namespace}}/{{model_name}} {{type}}"
            }
          ]
        },
        {
          "id": 32,
          "type": "timeseries",
          "title": "Tokens by tenant",
          "description": "Per second, counted when each answer ends.",
          "gridPos": {"x": 8, "y": 51, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (tenant, type) (rate(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type!=\"cached\"}[$__rate_interval]))",
              "legendFormat": "{{tenant}} {{type}}"
            }
          ]
        },
        {
          "id": 33,
          "type": "timeseries",
          "title": "Input cached",
          "description": "The share of input tokens that came from the servers' prefix caches.",
          "gridPos": {"x": 16, "y": 51, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0, "max": 1}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (namespace, model_name) (rate(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type=\"cached\"}[$__rate_interval])) / sum by (namespace, model_name) (rate(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type=\"input\"}[$__rate_interval]))",
              "legendFormat": "{{namespace}}/{{model_name}}"
            }
          ]
        },
        {
          "id": 38,
          "type": "table",
          "title": "Tenants",
          "description": "Over the time range shown. The row (idle) has the time that replicas spent with no request.",
          "gridPos": {"x": 0, "y": 59, "w": 24, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "transformations": [
            {"id": "merge", "options": {}},
            {
              "id": "organize",
              "options": {
                "excludeByName": {"Time": true},
                "renameByName": {"tenant": "Tenant", "Value #A": "Requests", "Value #B": "Failed", "Value #C": "Tokens", "Value #D": "GPU-hours", "Value #E": "% of GPU time"}
              }
            }
          ],
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (tenant) (increase(rouse_tenant_requests_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range]))",
              "format": "table",
              "instant": true
            },
            {
              "refId": "B",
              "expr": "sum by (tenant) (increase(rouse_tenant_errors_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range]))",
              "format": "table",
              "instant": true
            },
            {
              "refId": "C",
              "expr": "sum by (tenant) (increase(rouse_tokens_total{namespace=~\"$namespace\", model_name=~\"$model\", type!=\"cached\"}[$__range]))",
              "format": "table",
              "instant": true
            },
            {
              "refId": "D",
              "expr": "sum by (tenant) (increase(rouse_gpu_seconds_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range])) / 3600",
              "format": "table",
              "instant": true
            },
            {
              "refId": "E",
              "expr": "100 * sum by (tenant) (increase(rouse_gpu_seconds_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range])) / scalar(sum(increase(rouse_gpu_seconds_total{namespace=~\"$namespace\", model_name=~\"$model\"}[$__range])))",
              "format": "table",
              "instant": true
            }
          ]
        },
        {"id": 19, "type": "row", "title": "Pools", "gridPos": {"x": 0, "y": 67, "w": 24, "h": 1}},
        {
          "id": 20,
          "type": "timeseries",
          "title": "GPUs",
          "description": "Each pool's size, and how much of it Rouse asks for.",
          "gridPos": {"x": 0, "y": 68, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "max by (pool) (rouse_pool_gpus)", "legendFormat": "{{pool}} size"},
            {"refId": "B", "expr": "max by (pool) (rouse_pool_granted_gpus)", "legendFormat": "{{pool}} granted"}
          ]
        },
        {
          "id": 21,
          "type": "timeseries",
          "title": "Holders",
          "description": "GPUs granted to each ScaledObject. A parked one has its parkedGPUs.",
          "gridPos": {"x": 8, "y": 68, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (pool, namespace, name) (rouse_pool_holder_gpus{namespace=~\"$namespace\"})",
              "legendFormat": "{{pool}}: {{namespace}}/{{name}}"
            }
          ]
        },
        {
          "id": 22,
          "type": "timeseries",
          "title": "Line",
          "description": "Each waiting ScaledObject's place; 1 is next.",
          "gridPos": {"x": 16, "y": 68, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (pool, namespace, name) (rouse_pool_turn{namespace=~\"$namespace\"})",
              "legendFormat": "{{pool}}: {{namespace}}/{{name}}"
            }
          ]
        },
        {"id": 23, "type": "row", "title": "Rouse", "gridPos": {"x": 0, "y": 76, "w": 24, "h": 1}},
        {
          "id": 24,
          "type": "timeseries",
          "title": "Links",
          "description": "The fewest that any one process has.",
          "gridPos": {"x": 0, "y": 77, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"lineInterpolation": "stepAfter"}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "min(rouse_scalers_connected)", "legendFormat": "scalers reached"},
            {"refId": "B", "expr": "min(rouse_activators_reporting)", "legendFormat": "activators heard"},
            {"refId": "C", "expr": "min(rouse_catalog_up)", "legendFormat": "API server watched"}
          ]
        },
        {
          "id": 25,
          "type": "timeseries",
          "title": "Buffered bodies",
          "description": "Out of --max-buffered.",
          "gridPos": {"x": 8, "y": 77, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "bytes", "min": 0}, "overrides": []},
          "targets": [{"refId": "A", "expr": "rouse_buffered_bytes", "legendFormat": "{{instance}}"}]
        },
        {
          "id": 26,
          "type": "timeseries",
          "title": "Memory",
          "description": "Resident, for each of Rouse's processes.",
          "gridPos": {"x": 16, "y": 77, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "bytes", "min": 0}, "overrides": []},
          "targets": [{"refId": "A", "expr": "process_resident_memory_bytes and rouse_catalog_up", "legendFormat": "{{instance}}"}]
        }
      ]
    }
