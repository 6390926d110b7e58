package app

import (
	"net"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/local"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has what only "rouse serve" needs.

func (p *process) newSupervisor() *local.Supervisor {
	// The model file is read only later.
	setStatus := func(ref model.Ref, status catalog.Status) { p.file.SetStatus(ref, status) }
	return local.New(local.Config{
		Catalog:   p.catalog,
		SetStatus: setStatus,
		Activator: p.activator,
		Servers:   p.parking,
		Probe:     p.prober.Status,
		ModelFile: p.ModelFile,
		Output:    p.Output,
		Log:       p.Log,
	})
}

func (p *process) setOrders(ref model.Ref, orders model.Orders) error {
	if err := p.file.SetOrders(ref, orders); err != nil {
		return err
	}
	if w := p.catalog.Table().Workload(ref); w != nil {
		p.changed(w.Key())
	}
	return nil
}

func isLoopback(l net.Listener) bool {
	addr, ok := l.Addr().(*net.TCPAddr)
	return ok && addr.IP.IsLoopback()
}

func (p *process) warnIfOpen(l net.Listener, warning string) {
	if !isLoopback(l) {
		p.Log.Warn(warning, zap.Stringer("address", l.Addr()))
	}
}
