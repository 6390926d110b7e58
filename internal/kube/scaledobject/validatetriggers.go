package scaledobject

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rouse-scaler/rouse/internal/model"
)

// triggerTypes are those of KEDA 2.21.
var triggerTypes = strings.Fields(`
	activemq apache-kafka arangodb artemis-queue aws-cloudwatch aws-dynamodb aws-dynamodb-streams aws-kinesis-stream
	aws-sqs-queue azure-app-insights azure-blob azure-cosmosdb azure-data-explorer azure-eventhub
	azure-log-analytics azure-monitor azure-pipelines azure-queue azure-servicebus beanstalkd cassandra clickhouse
	couchdb cpu cron datadog dynatrace elastic-forecast elasticsearch etcd external external-mock external-push
	forgejo-runner gcp-cloudtasks gcp-pubsub gcp-spanner gcp-stackdriver gcp-storage github-runner graphite
	huawei-cloudeye ibmmq influxdb kafka kubernetes-resource kubernetes-workload liiklus loki memory metrics-api
	mongodb mssql mysql nats-jetstream new-relic nsq opensearch openstack-metric openstack-swift postgresql
	predictkube prometheus pulsar rabbitmq redis redis-cluster redis-cluster-streams redis-sentinel
	redis-sentinel-streams redis-streams selenium-grid solace-direct-messaging solace-event-queue solarwinds solr
	splunk splunk-observability sumologic temporal`)

// IsResource reports whether the HPA reads the trigger's metric from the kubelets, and not from KEDA.
func (t Trigger) IsResource() bool { return t.Type == "cpu" || t.Type == "memory" }

func (s *Spec) hasOnlyResourceTriggers() bool {
	return len(s.Triggers) > 0 && !slices.ContainsFunc(s.Triggers, func(t Trigger) bool { return !t.IsResource() })
}

func (s *Spec) validateTriggers(c cursor) {
	if len(s.Triggers) == 0 {
		c.reject("needs at least one")
	}
	if s.hasOnlyResourceTriggers() && s.MinReplicaCount == 0 {
		c.reject("cpu and memory cannot wake a workload; add another trigger, or a minReplicaCount")
	}
	var names []string
	for i, t := range s.Triggers {
		trigger := c.at(strconv.Itoa(i))
		var name string
		if trigger.at("name").decode(&name) && name != "" && slices.Contains(names, name) {
			trigger.at("name").reject("%q: another trigger has it; rename one", name)
		}
		names = append(names, name)
		t.validate(trigger)
	}
}

// HasKnownType reports whether KEDA 2.21 has the trigger's type. Another release may have further ones.
func (t Trigger) HasKnownType() bool { return slices.Contains(triggerTypes, t.Type) }

// LikelyType returns the known type that an unknown one is a slip for, or "".
func (t Trigger) LikelyType() string { return model.Misspelt(t.Type, triggerTypes) }

// validate knows the metadata only of the types that are usual beside Rouse's.
func (t Trigger) validate(c cursor) {
	c.require("type", "metadata")
	if kind := c.at("type"); kind.node() != nil && t.Type == "" {
		kind.reject("is empty")
	}
	if auth := c.at("authenticationRef"); auth.node() != nil {
		auth.require("name")
		auth.at("kind").oneOf("TriggerAuthentication", "ClusterTriggerAuthentication")
	}
	var cached bool
	if c.at("useCachedMetrics").decode(&cached) && cached && (t.IsResource() || t.Type == "cron") {
		c.at("useCachedMetrics").reject("KEDA cannot cache a %s trigger; remove it", t.Type)
	}
	if !t.IsResource() && !slices.Contains([]string{"", "AverageValue", "Value"}, t.MetricType) {
		c.at("metricType").reject("want AverageValue, or none")
	}

	switch metadata := c.at("metadata"); {
	case metadata.node() == nil:
	case t.IsResource():
		t.validateResource(c)
	case t.IsExternal():
		for _, key := range []string{"enableTLS", "unsafeSsl"} {
			if _, err := strconv.ParseBool(strings.TrimSpace(t.Metadata[key])); err != nil && t.Metadata[key] != "" {
				metadata.at(key).reject(`%q: want "true" or "false"`, t.Metadata[key])
			}
		}
	case t.Type == "cron":
		if _, err := parseCron(t); err != nil {
			metadata.reject("KEDA cannot follow the cron trigger: %v", err)
		}
	}
}

func (t Trigger) validateResource(c cursor) {
	value := strings.TrimSpace(t.Metadata["value"])
	switch {
	case t.Metadata["type"] != "":
		c.at("metadata", "type").reject("KEDA no longer takes it here; make it the trigger's metricType")
	case t.MetricType == "Utilization":
		if n, err := strconv.ParseInt(value, 10, 32); err != nil || n < 1 {
			c.at("metadata", "value").reject("%q: want a whole percentage above zero, with no sign", value)
		}
	case t.MetricType == "AverageValue":
		if q, err := resource.ParseQuantity(value); err != nil || q.Sign() <= 0 {
			c.at("metadata", "value").reject("%q: want a quantity above zero", value)
		}
	default:
		c.at("metricType").reject("want Utilization or AverageValue for a %s trigger", t.Type)
	}
}
