//go:build long

package soak

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	idHeader = "X-Request-Id"
	// cancelLimit is how long a pod waits to learn that a client has left.
	cancelLimit = 20 * time.Second
)

// A pod is a model server that enters each run in the ledger, and answers as
// the request's plan says.
type pod struct {
	model  string
	addr   string
	ledger *ledger
	server *http.Server
}

func startPod(model string, ledger *ledger) (*pod, error) {
	listener, err := net.Listen("tcp", proc.AnyPort)
	if err != nil {
		return nil, err
	}
	p := &pod{model: model, addr: listener.Addr().String(), ledger: ledger}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /", p.run)
	p.server = &http.Server{Handler: mux, IdleTimeout: 5 * time.Second} // As vLLM's.
	go func() { _ = p.server.Serve(listener) }()
	return p, nil
}

func (p *pod) run(w http.ResponseWriter, r *http.Request) {
	rec := p.ledger.find(r.Header.Get(idHeader))
	if rec == nil {
		p.ledger.fault(altered, &record{}, fmt.Errorf("no client sent the id %q", r.Header.Get(idHeader)))
		panic(http.ErrAbortHandler)
	}
	// A run counts from its headers on, since a real server may start there.
	if rec.runs.Add(1) > 1 {
		p.ledger.fault(repeated, rec, errors.New("it ran again on "+p.addr))
	}
	got := newDigest(p.model, r.RequestURI, r.Header)
	if _, err := io.Copy(got, r.Body); err != nil {
		panic(http.ErrAbortHandler) // If its client stayed, the client will say so.
	}
	if got.sum() != rec.digest {
		p.ledger.fault(altered, rec, fmt.Errorf("a pod of %s got other bytes than were sent", p.model))
	}

	if rec.departure == inHeaderWait {
		rec.arrived()
		p.awaitCancel(r, rec)
		return
	}
	answer := rec.answer()
	if rec.events == 0 {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(answer[0])))
	} else {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	for _, piece := range answer {
		_, _ = w.Write(piece)
		_ = http.NewResponseController(w).Flush()
		if rec.departure == inStream {
			p.awaitCancel(r, rec)
			return
		}
	}
}

func (p *pod) awaitCancel(r *http.Request, rec *record) {
	select {
	case <-r.Context().Done():
	case <-time.After(cancelLimit):
		p.ledger.fault(orphaned, rec, fmt.Errorf("it still ran after %v", cancelLimit))
	}
}
