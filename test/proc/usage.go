package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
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

// Usage asks the kernel, since a scrape would add to what it measures.
func (p *Process) Usage() (Usage, error) { return UsageOf(p.cmd.Process.Pid) }

// UsageOf is Usage for a process that something else has started.
func UsageOf(pid int) (Usage, error) {
	dir := fmt.Sprintf("/proc/%d/", pid)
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

	// This is clock_getcpuclockid(3). It counts every thread to the nanosecond,
	// where /proc counts in ticks of 10 ms.
	const schedulerClock = 2
	var cpu unix.Timespec
	if err := unix.ClockGettime(^int32(pid)<<3|schedulerClock, &cpu); err != nil {
		return Usage{}, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	u.CPU = time.Duration(cpu.Nano())
	return u, nil
}

// ExpectNoChildren fails if the process has any, even a zombie.
func (p *Process) ExpectNoChildren() error {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // Only a bad pattern fails.
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // It may have gone.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == strconv.Itoa(p.cmd.Process.Pid) {
			return fmt.Errorf("a child is left: %s", stat)
		}
	}
	return nil
}
