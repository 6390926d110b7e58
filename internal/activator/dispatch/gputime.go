package dispatch

import "time"

// A gpuClock shares a pod's GPUs equally between the requests that it has at each moment.
type gpuClock struct {
	// each is the GPU-seconds of a request that had been on the pod all along.
	each  float64
	until time.Time
}

// advanceGPUClock must come before any change to a pod's requests. Those of the other
// activators are a second old, which makes no difference on average.
func (d *Dispatcher[T]) advanceGPUClock(p *Pod, now time.Time) {
	if p.open > 0 {
		requests := p.open + d.PeerLoads[p.Addr]
		busyGPUs := p.Settings.GPUs.Float() * float64(min(p.Size(), requests))
		p.gpu.each += max(now.Sub(p.gpu.until).Seconds(), 0) * busyGPUs / float64(requests)
	}
	p.gpu.until = now
}

// GPUTime returns the time of one GPU that a slot has taken since the last call.
func (d *Dispatcher[T]) GPUTime(s *Slot, now time.Time) time.Duration {
	if s.IsVisit() {
		return 0
	}
	d.advanceGPUClock(s.Pod, now)
	seconds := s.Pod.gpu.each - s.gpuMark
	s.gpuMark = s.Pod.gpu.each
	return time.Duration(seconds * float64(time.Second))
}
