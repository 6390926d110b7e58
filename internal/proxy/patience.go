package proxy

import "time"

// A client may not leave an answer unread for good, or it could keep a model
// awake, or a drain from ending.
const (
	// readStall is how long any write to a client may block.
	readStall = time.Minute
	// A write may block for longer while a client that reads leastReadRate bytes a second
	// would still be busy with the earlier ones. Buffers on the way take in megabytes,
	// and make room only in large steps, so a steady reader can look stalled for minutes.
	leastReadRate = 5_000
	maxReadStall  = 5 * time.Minute
)

// A patience sets the deadlines of the writes of one answer.
type patience struct {
	read time.Time // When the slowest reader will have read all that was written.
}

// deadline returns that of a write of n bytes.
func (p *patience) deadline(now time.Time, n int) time.Time {
	behind := max(p.read.Sub(now), 0) + time.Duration(n)*time.Second/leastReadRate
	behind = min(behind, maxReadStall)
	p.read = now.Add(behind)
	return now.Add(max(behind, readStall))
}
