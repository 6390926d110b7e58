package output

import (
	"regexp"
	"strings"
)

var (
	// harmless are lines that may name an error without being one: warnings, and the frames of a traceback.
	harmless = regexp.MustCompile(`\b(WARN(ING)?|INFO|DEBUG)\b|Warning: |^[\d.]+ [WID] |(?i:^warning)|` +
		`\braise \w|File ".*", line|(?i:root cause above)`)
	exception = regexp.MustCompile(`\w(Error|Exception): |^(panic|fatal error): `)
	symptom   = regexp.MustCompile(`(?i)out of memory|no such file|already in use|permission denied|no space left|` +
		`(unknown|invalid|unrecognized) (argument|option|flag|value|model)|cannot connect|not a tty`)
	complaint = regexp.MustCompile(`(?i)\b(error|failed|fatal|cannot|unable to|not found)\b`)
)

// Cause returns the line that most likely says why a server has failed, or "". Of
// equals it is the first, since what follows an error mostly tells of its effects.
func Cause(lines []string) (cause string) {
	highest := 0
	for _, line := range lines {
		if weight := weigh(line); weight > highest {
			cause, highest = line, weight
		}
	}
	return strings.TrimSpace(cause)
}

func weigh(line string) int {
	switch {
	case harmless.MatchString(line):
		return 0
	case exception.MatchString(line) && symptom.MatchString(line):
		return 4
	case exception.MatchString(line):
		return 3
	case symptom.MatchString(line):
		return 2
	case complaint.MatchString(line):
		return 1
	}
	return 0
}

var (
	readiness = regexp.MustCompile(`(?i)listening|running on|startup complete|model loaded|\bready\b`)
	address   = regexp.MustCompile(`(?i)(?:listening|running) (?:on|at):? (?:https?://)?(\S*:\d{2,5})\b`)
)

// SuggestsReady reports whether a line is of the kind that a server prints when it has loaded.
func SuggestsReady(line string) bool { return readiness.MatchString(line) }

// Address returns that which a line says the server listens on, or "".
func Address(line string) string {
	if match := address.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return ""
}
