// Package trace reads logs of requests, for replay.
package trace

import "time"

// A Trace is a log of requests, in order of arrival.
type Trace struct {
	// Start is when the first request came, if the log has dates.
	Start time.Time
	// Models are the names in the log. One that names none has just "".
	Models []string
	// Namespaces are those of Models. It is nil if the log has none.
	Namespaces []string
	Requests   []Request
}

// A Request is one line of a log.
type Request struct {
	At       time.Duration // Since the first.
	Duration time.Duration // On a pod.
	Model    int32         // An index into Models.
}
