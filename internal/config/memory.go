package config

import "github.com/rouse-scaler/rouse/internal/model"

// MaxConnections returns an activator's limit on connections. It grows with
// --max-buffered, so that one flag sizes an activator.
func (c *Flags) MaxConnections() int { return int(max(48*c.MaxBuffered>>20, 12_288)) }

// MaxMemory returns the most memory that an activator can take. Bodies count
// twice, since those that are done with wait for the garbage collector.
func (c *Flags) MaxMemory() model.Size {
	const program, connection = 128 << 20, 112 << 10
	return program + 2*c.MaxBuffered + model.Size(c.MaxConnections())*connection
}
