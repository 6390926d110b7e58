package proc

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"
)

// Bytes is an amount of memory.
type Bytes float64

// The units of memory.
const (
	KiB Bytes = 1 << 10
	MiB Bytes = 1 << 20
)

func (b Bytes) String() string {
	if b < MiB {
		return fmt.Sprintf("%.1f KiB", b/KiB)
	}
	return fmt.Sprintf("%.1f MiB", b/MiB)
}

// Usage is what a process has cost so far.
type Usage struct {
	RSS, PeakRSS Bytes
	CPU          time.Duration
}

// clockTick is the unit of the times in /proc, on every architecture Go runs on.
const clockTick = 10 * time.Millisecond

// Usage asks the kernel, since a scrape would add to what it measures.
func (p *Process) Usage() (Usage, error) {
	dir := fmt.Sprintf("/proc/%d/", p.cmd.Process.Pid)
	status, err := os.ReadFile(dir + "status")
	if err != nil {
		return Usage{}, err
	}
	var u Usage
	for key, at := range map[string]*Bytes{"VmRSS:": &u.RSS, "VmHWM:": &u.PeakRSS} {
		_, value, _ := bytes.Cut(status, []byte(key))
		if _, err := fmt.Sscan(string(value), at); err != nil {
			return Usage{}, fmt.Errorf("%sstatus: %s %w", dir, key, err)
		}
		*at *= KiB
	}

	stat, err := os.ReadFile(dir + "stat")
	if err != nil {
		return Usage{}, err
	}
	// utime and stime are fields 14 and 15. The programs' names have no spaces.
	fields := strings.Fields(string(stat))
	var user, system int64
	if _, err := fmt.Sscan(fields[13]+" "+fields[14], &user, &system); err != nil {
		return Usage{}, fmt.Errorf("%sstat: %w", dir, err)
	}
	u.CPU = time.Duration(user+system) * clockTick
	return u, nil
}
