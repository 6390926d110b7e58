package report

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// retryPause is short and does not grow: a scaler that restarts waits for this
// activator's report before it answers KEDA.
const retryPause = interval / 4

var errSilent = errors.New("the scaler does not answer")

// A link reports to one address.
type link struct {
	reporter *Reporter
	target   string // The name that the scaler's certificate must have.
	addr     string
	up       atomic.Bool
	changes  *model.Changes
	// scalerStarted is that of its last answer.
	scalerStarted atomic.Int64
	// holdsSeen is the version of the scaler's notices that the activator follows.
	holdsSeen atomic.Uint64
	// tokensSent is the time of the last whole report on the present stream.
	tokensSent time.Time
	handover   *handover // That of the present stream.
}

func (l *link) log() *zap.Logger { return l.reporter.Log.With(zap.String("scaler", l.addr)) }

// acknowledge has the drains in some notices confirmed at once, if those are new.
func (l *link) acknowledge(version uint64, notices map[model.Key]model.Notice) {
	if l.holdsSeen.Swap(version) == version {
		return
	}
	for key, notice := range notices {
		if notice.DrainingPods != nil {
			l.changes.Add(key)
		}
	}
}

func (l *link) run(ctx context.Context) {
	r := l.reporter
	r.mu.Lock()
	r.links[l] = struct{}{}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.links, l)
	}()

	for first := true; ; first = false {
		err := l.connect(ctx)
		wasUp := l.up.Swap(false)
		if wasUp {
			r.advise(l, nil)
		}
		if ctx.Err() != nil {
			return
		}
		r.failures.Add(1)
		switch {
		case !wasUp && !first:
		case r.Health().Connected == 0:
			l.log().Error("no scaler takes reports; running models are served, but this activator's requests wake and scale nothing", zap.Error(err))
		default:
			l.log().Warn("cannot report to one scaler", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryPause):
		}
	}
}

// connect reports over one connection, until that fails or stop ends.
func (l *link) connect(stop context.Context) error {
	r := l.reporter
	conn, err := grpc.NewClient("passthrough:///"+l.addr,
		grpc.WithAuthority(l.target),
		grpc.WithTransportCredentials(r.Credentials()),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) { return r.Dial(ctx, "tcp", addr) }),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageSize)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	// The stream outlives stop, to carry the last report. A scaler that is
	// frozen or cut off is found by its silence: TCP would take minutes.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	stream, err := reportv1.NewReportServiceClient(conn).Report(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	l.handover = &handover{known: map[model.Ref]progress{}}
	received := make(chan struct{})
	go func() {
		defer close(received)
		cancel(l.receive(stream, watchdog))
	}()
	l.send(stream, stop.Done(), received)
	<-received
	return context.Cause(ctx)
}

// send leaves its errors to receive, which gets the stream's true status.
func (l *link) send(stream reportv1.ReportService_ReportClient, stop, broken <-chan struct{}) {
	ticks := time.Tick(interval)
	l.tokensSent = time.Time{} // The scaler may be a new one.
	for partial := false; stream.Send(l.reporter.next(l, partial)) == nil; {
		l.reporter.sent.Add(1)
		select {
		case <-l.changes.Ready():
			partial = true
		case <-ticks:
			partial = false
		case <-broken:
			return
		case <-stop:
			_ = stream.Send(l.reporter.next(l, false))
			_ = stream.CloseSend()
			return
		}
	}
}

func (l *link) receive(stream reportv1.ReportService_ReportClient, watchdog *time.Timer) error {
	for {
		answer, err := stream.Recv()
		if err != nil {
			return err
		}
		watchdog.Reset(silence)
		l.scalerStarted.Store(answer.GetStartedUnixMs())
		l.reporter.advise(l, answer)
		if !l.up.Swap(true) {
			l.log().Info("reporting to a scaler")
		}
	}
}
