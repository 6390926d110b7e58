package usage

import "net/http"

// A Failure is the HTTP status for an error that a server has sent within a stream.
type Failure int

// NoFailure is that of a stream with no error in it.
const NoFailure Failure = 0

// failureOf trusts an error's own code only to refuse a request before any of its
// answer. vLLM gives even the death of its engine the code 400.
func failureOf(code count, invalid, begun bool) Failure {
	status := code.tokens()
	if invalid {
		status = http.StatusUnprocessableEntity
	}
	if !begun && status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		return Failure(status)
	}
	return http.StatusBadGateway
}

// Failure returns that of the first error in a stream.
func (r *Reader) Failure() Failure {
	if r.format == JSON {
		return NoFailure // Its own status has said how it went.
	}
	return r.counts.failure
}
