package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// verdicts yields a probe's first verdict and each change of it, until ctx
// ends. A container that lacks the probe passes it at once.
func (r *runner) verdicts(ctx context.Context, probe *corev1.Probe) iter.Seq[bool] {
	return func(yield func(bool) bool) {
		if probe == nil {
			if yield(true) {
				<-ctx.Done()
			}
			return
		}
		thresholds := map[bool]int32{true: probe.SuccessThreshold, false: probe.FailureThreshold}
		var last, verdict, decided bool
		var inARow int32
		for wait := probe.InitialDelaySeconds; sleep(ctx, seconds(int64(wait))); wait = probe.PeriodSeconds {
			limited, cancel := context.WithTimeout(ctx, seconds(int64(probe.TimeoutSeconds)))
			passed := r.try(limited, probe.ProbeHandler) == nil
			cancel()
			if passed != last {
				last, inARow = passed, 0
			}
			if inARow++; ctx.Err() == nil && inARow >= thresholds[passed] && (!decided || passed != verdict) {
				if verdict, decided = passed, true; !yield(verdict) {
					return
				}
			}
		}
	}
}

var probeTransport = &http.Transport{DisableKeepAlives: true}

// try does what a probe or a hook says, once.
func (r *runner) try(ctx context.Context, h corev1.ProbeHandler) error {
	switch {
	case h.Exec != nil:
		return r.sandbox.run(ctx, h.Exec.Command)
	case h.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.addr(h.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	case h.HTTPGet == nil:
		return errors.New("only exec, tcpSocket and httpGet are supported")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.addr(h.HTTPGet.Port)+h.HTTPGet.Path, nil)
	if err != nil {
		return err
	}
	resp, err := probeTransport.RoundTrip(req)
	if err != nil {
		return err
	}
	if _ = resp.Body.Close(); resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s: %s", req.URL, resp.Status)
	}
	return nil
}

func (r *runner) addr(port intstr.IntOrString) string {
	number := port.IntVal
	for _, p := range r.spec.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			number = p.ContainerPort
		}
	}
	return netip.AddrPortFrom(r.sandbox.ip, uint16(number)).String()
}
