package model

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An Operation reduces the recent readings of a pod metric to one value.
type Operation string

// The operations, as KServe's operationOverTime spells them.
const (
	Last  Operation = "last_one"
	Avg   Operation = "avg"
	Min   Operation = "min"
	Max   Operation = "max"
	Rate  Operation = "rate"
	Count Operation = "count"
)

// The keys of the trigger that KServe generates.
const (
	queryKey     = "metricQuery"
	targetKey    = "targetValue"
	operationKey = "operationOverTime"
)

// AddressKey is the key of a trigger's metadata that says where its scaler is.
const AddressKey = "scalerAddress"

// kedaKeys are those of a trigger's metadata that KEDA reads for itself.
var kedaKeys = []string{AddressKey, "enableTLS", "unsafeSsl"}

// homes says where the keys belong that are often put in the metadata.
var homes = map[string]string{
	"metricType":            "beside the trigger's type",
	"authenticationRef":     "beside the trigger's type",
	"minReplicas":           "in the ScaledObject's spec, as minReplicaCount",
	"minReplicaCount":       "in the ScaledObject's spec",
	"maxReplicaCount":       "in the ScaledObject's spec",
	"idleReplicaCount":      "in the ScaledObject's spec",
	"pollingInterval":       "in the ScaledObject's spec",
	"cooldownPeriod":        "in the ScaledObject's spec",
	"initialCooldownPeriod": "in the ScaledObject's spec",
}

// IsKServe reports whether a trigger's metadata is of the kind that KServe generates.
func IsKServe(metadata map[string]string) bool {
	_, ok := metadata[queryKey]
	return ok
}

// ParseTrigger is Parse for a KEDA trigger's metadata, which also holds the
// keys that KEDA reads for itself, and perhaps KServe's.
func ParseTrigger(metadata map[string]string, target Target, defaults Defaults) (Settings, error) {
	values := maps.Clone(metadata)
	for _, key := range kedaKeys {
		delete(values, key)
	}
	if !IsKServe(metadata) {
		return parseMetadata(values, target, defaults)
	}

	for _, key := range []string{queryKey, targetKey, operationKey} {
		delete(values, key)
	}
	defaults.SizedByMetric = true
	s, err := parseMetadata(values, target, defaults)
	errs, _ := errors.AsType[SettingErrors](err)
	check := func(key string, err error) {
		if err != nil {
			errs = append(errs, &SettingError{key, metadata[key], err})
		}
	}
	s.PodMetric, err = parseQuery(metadata[queryKey], target)
	check(queryKey, err)
	s.PodMetricTarget, err = parseQuantity(metadata[targetKey])
	check(targetKey, err)
	s.OverTime, err = parseOperation(metadata[operationKey])
	check(operationKey, err)
	if errs != nil {
		s.PodMetric = ""
		return s, errs
	}
	return s, nil
}

// parseMetadata is Parse, with KEDA's keys among those that a stray one may mean.
func parseMetadata(values map[string]string, target Target, defaults Defaults) (Settings, error) {
	s, err := Parse(values, target, defaults)
	errs, _ := errors.AsType[SettingErrors](err)
	for _, e := range errs {
		if home := homes[e.Key]; home != "" {
			e.Err = fmt.Errorf("is not a key of the metadata; it belongs %s", home)
		} else if slices.Contains(CommandKeys, e.Key) {
			e.Err = ErrServeOnly
		} else if !slices.Contains(Keys(), e.Key) {
			e.Err = UnknownKey(e.Key, append(Keys(), kedaKeys...))
		}
	}
	return s, err
}

var (
	metricName = regexp.MustCompile(`^[a-zA-Z_:][\w:./]*$`)
	sumQuery   = regexp.MustCompile(`^\s*sum\s*\(\s*([^\s{}()]+)\s*(?:\{([^{}]*)\})?\s*\)\s*$`)
)

func parseMetricName(text string) (string, error) {
	if !metricName.MatchString(text) {
		return "", errors.New("want a metric's name without labels, such as vllm:num_requests_waiting")
	}
	return text, nil
}

// parseQuery returns the metric of a query about the target's own pods.
func parseQuery(text string, target Target) (string, error) {
	form := fmt.Errorf(`want the form sum(METRIC{namespace=%q, deployment=%q})`, target.Namespace, target.Name)
	parts := sumQuery.FindStringSubmatch(text)
	if parts == nil || !metricName.MatchString(parts[1]) {
		return "", form
	}
	for _, matcher := range ParseList(parts[2]) {
		label, value, _ := strings.Cut(matcher, "=")
		label, value = strings.TrimSpace(label), strings.Trim(value, `"' `)
		if (label != "namespace" || value != target.Namespace) && (label != "deployment" || value != target.Name) {
			return "", form
		}
	}
	return parts[1], nil
}

// parseQuantity reads a positive number as Kubernetes writes it, such as 500m.
func parseQuantity(text string) (float64, error) {
	text = strings.TrimSpace(text)
	number := strings.TrimRight(text, "numkKMGi")
	scale, known := map[string]float64{
		"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30,
	}[text[len(number):]]
	f, err := ParsePositive(number)
	if err != nil || !known {
		return 0, errors.New("want a number above zero, such as 2, 0.5 or 500m")
	}
	return f * scale, nil
}

func parseOperation(text string) (Operation, error) {
	if text == "" {
		return Last, nil
	}
	if op := Operation(text); slices.Contains([]Operation{Last, Avg, Min, Max, Rate, Count}, op) {
		return op, nil
	}
	return "", errors.New("want last_one, avg, min, max, rate or count")
}
