package app

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/proxy/tracing"
)

var summaries = map[config.Program]string{
	config.Activator: "Routes requests to models, counts them, and holds them while a model wakes.\nUnless --report-to is given, it also answers KEDA.",
	config.Scaler:    "Sums the reports of all activators, and tells KEDA how many replicas each model needs.",
}

// Main runs a program as its command line says, and returns the exit status.
func Main(program config.Program) int {
	o := Defaults(program)
	var err error
	switch o.Flags, err = config.Parse(program, os.Args[1:], os.Getenv); {
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %[1]s --help.\n", program, err)
		return 2
	case o.Help:
		fmt.Printf("Usage: %s [flags]\n\n%s\n\nFlags:\n%s", program, summaries[program], config.Usage(program))
		return 0
	case o.Version:
		fmt.Println("rouse", program, config.Version())
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	o.Log = NewLogger(o.LogLevel, zapcore.NewJSONEncoder, os.Stderr)
	if err := RunProcess(ctx, o); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		return 1
	}
	return 0
}

// RunProcess is Run for a program that has its process to itself. It also sets up
// the garbage collector, tracing and the libraries' logs.
func RunProcess(ctx context.Context, o Config) (err error) {
	if o.Program == config.Scaler && os.Getenv("GOGC") == "" {
		// Most of a scaler's memory is the stacks of idle streams, which the
		// collector would otherwise match with as much garbage.
		debug.SetGCPercent(20)
	}
	if o.Program.TakesTraffic() && os.Getenv("GOGC") == "" {
		// With a heap of a few MB, the collector would run every few hundred requests.
		// These bytes are never touched, so they cost only the garbage that they let gather.
		defer runtime.KeepAlive(make([]byte, 16<<20))
	}
	if o.Program.TakesTraffic() && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(o.MaxMemory()) * 9 / 10) // Or garbage alone could take it past that.
	}
	zap.RedirectStdLog(o.Log)
	klog.SetLogger(zapr.NewLogger(o.Log.Named("client-go")))
	if o.Program.TakesTraffic() {
		if o.Tracer, err = tracing.FromEnv(ctx, config.Version()); err != nil {
			return err
		}
	}
	return Run(ctx, o)
}

// NewLogger returns a logger that is sampled under a flood.
func NewLogger(level zapcore.Level, encoder func(zapcore.EncoderConfig) zapcore.Encoder, out io.Writer) *zap.Logger {
	c := zap.NewProductionEncoderConfig()
	c.EncodeTime, c.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	core := zapcore.NewCore(encoder(c), zapcore.Lock(zapcore.AddSync(out)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 100, 100))
}
