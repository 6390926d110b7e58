package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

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

	if program == config.Scaler && os.Getenv("GOGC") == "" {
		// Most of a scaler's memory is the stacks of idle streams, which the
		// collector would otherwise match with as much garbage.
		debug.SetGCPercent(50)
	}
	if program == config.Activator && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(o.MaxMemory()) * 9 / 10) // Or garbage alone could take it past that.
	}
	o.Log = newLogger(o.LogLevel)
	zap.RedirectStdLog(o.Log)
	klog.SetLogger(zapr.NewLogger(o.Log.Named("client-go")))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if program == config.Activator {
		o.Tracer, err = tracing.FromEnv(ctx, config.Version())
	}
	if err == nil {
		err = Run(ctx, o)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		return 1
	}
	return 0
}

func newLogger(level zapcore.Level) *zap.Logger {
	c := zap.NewProductionConfig() // JSON, and sampled under a flood.
	c.Level.SetLevel(level)
	c.EncoderConfig.EncodeTime = zapcore.ISO8601TimeEncoder
	c.EncoderConfig.EncodeDuration = zapcore.StringDurationEncoder
	c.DisableCaller, c.DisableStacktrace = true, true
	return zap.Must(c.Build())
}
