package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"

	"github.com/rouse-scaler/rouse/internal/model"
)

// legacyEnv lists the variables of konduktor's activator, by flag.
var legacyEnv = map[string]string{
	"window":               "WINDOW_SEC",
	"capacity-rps":         "CAPACITY_RPS",
	"min-replicas-on-wake": "MIN_REPLICA_ON_WAKE",
	"max-replicas":         "MAX_REPLICAS",
	"cleanup-interval":     "CLEANUP_INTERVAL",
}

// notForServe are the activator's flags that mean nothing on one machine.
var notForServe = []string{
	"config", "kubeconfig", "namespace", "claim", "mirror", "direct-scale", "direct-scale-down", "events", "report-to", "report-ca-file",
}

func (o *Flags) flagSet() *pflag.FlagSet {
	fs := pflag.NewFlagSet(string(o.Program), pflag.ContinueOnError)
	fs.SortFlags = false
	if o.Program.TakesTraffic() {
		define(fs, &o.Listen, parseListen, "listen", "`address` for traffic")
	}
	define(fs, &o.AdminListen, parseListen, "admin-listen", "`address` for metrics, health and status")
	define(fs, &o.GRPCListen, parseListen, "grpc-listen", "`address` for KEDA and for reports")

	define(fs, &o.ModelFile, parseText, "config", "read the models from this `file`, with no cluster")
	define(fs, &o.Kubeconfig, parseText, "kubeconfig", "kubeconfig `file`; by default the pod's account, else kubectl's rules")
	define(fs, &o.Namespaces, listOf(parseNamespace), "namespace", "comma `list` of namespaces to watch, or * for all")
	define(fs, &o.Claims, listOf(parseClaim), "claim", "comma `list` of the hosts in a scalerAddress that mean this install")
	fs.BoolVar(&o.Mirror, "mirror", false, "count mirrored requests and forward none; AIBrix's Deployments are models too")

	define(fs, &o.Models.Window, model.ParseWindow, "window", "default `duration` over which the rate is measured")
	define(fs, &o.Models.CapacityRPS, model.ParsePositive, "capacity-rps",
		"state a default `number` of requests per second for one replica, so that none is measured")
	define(fs, &o.Models.MinReplicasOnWake, model.ParseCount, "min-replicas-on-wake", "default least `number` of replicas for a model that is awake")
	define(fs, &o.Models.MaxReplicas, model.ParseCount, "max-replicas", "default greatest `number` of replicas")
	fs.BoolVar(&o.DirectScale, "direct-scale", false, "raise a workload's replicas at once, without waiting for the HPA; needs its own RBAC rule")
	fs.BoolVar(&o.DirectScaleDown, "direct-scale-down", false, "drain the pods with the least to do, and then lower a workload's replicas; needs its own RBAC rule")
	fs.BoolVar(&o.Events, "events", false, "record wakes, evictions and mistakes as Events of the ScaledObject; needs its own RBAC rule")
	define(fs, &o.Models.Pools, o.addPools, "pool", "a GPU pool, as `name=gpus`, or name=gpus@ns1+ns2 to limit it to namespaces; repeatable")

	if o.Program.TakesTraffic() {
		define(fs, &o.MaxBody, model.ParseSize, "max-body", "largest `size` of a body that is searched or held")
		define(fs, &o.MaxBuffered, model.ParseSize, "max-buffered", "`size` of all bodies and buffers of requests together")
		define(fs, &o.APIKeysFile, parseText, "api-keys-file", "require one of the keys in this `file`")
		define(fs, &o.RemotesFile, parseText, "remotes-file", "`file` of the APIs that a fallbackRemote may name")
		define(fs, &o.AllowedRoutes, listOf(parseRoute), "allow-routes",
			"comma `list` of further routes to forward, even those that manage a server, or * for all")
		define(fs, &o.CORSOrigins, listOf(parseOrigin), "cors-origins", "comma `list` of the origins whose pages may call models, or * for all")
		define(fs, &o.AccessLog, parseText, "access-log", "append a line of JSON for each request to this `file`, or to standard output if -")
		define(fs, &o.TLSCertFile, parseText, "tls-cert-file", "certificate `file` for the traffic port")
		define(fs, &o.TLSKeyFile, parseText, "tls-key-file", "key `file` for the traffic port")
		define(fs, &o.ReportTo, listOf(parseTarget), "report-to", "comma `list` of scalers' host:port; a gRPC port is then opened only if --grpc-listen is given")
		define(fs, &o.ReportCAFile, parseText, "report-ca-file", "report over TLS, to scalers certified by the authorities in this `file`")
	}
	define(fs, &o.GRPCTLSCertFile, parseText, "grpc-tls-cert-file", "certificate `file` for the gRPC port and for reports")
	define(fs, &o.GRPCTLSKeyFile, parseText, "grpc-tls-key-file", "key `file` for the gRPC port and for reports")
	define(fs, &o.GRPCClientCAFile, parseText, "grpc-client-ca-file", "admit only gRPC clients certified by the authorities in this `file`")

	define(fs, &o.CleanupInterval, model.ParseTimeout, "cleanup-interval", "`duration` between sweeps for the state of deleted models")
	define(fs, &o.ShutdownDelay, model.ParseDuration, "shutdown-delay", "`duration` for which to go on accepting once unready")
	define(fs, &o.DrainTimeout, model.ParseDuration, "drain-timeout", "longest `duration` for open requests to finish at shutdown")
	define(fs, &o.LogLevel, zapcore.ParseLevel, "log-level", "lowest `level` to log: debug, info, warn or error")
	fs.BoolVar(&o.Version, "version", false, "print the version")
	fs.BoolVarP(&o.Help, "help", "h", false, "print this help")
	if o.Program == Serve {
		for _, name := range notForServe {
			fs.Lookup(name).Hidden = true
		}
	}
	return fs
}

// Usage describes a program's flags.
func Usage(program Program) string {
	defaults := Defaults(program)
	return fmt.Sprintf("%s\nEach flag can be set in the environment too: --admin-listen is %s.\n", defaults.flagSet().FlagUsagesWrapped(100), envName("admin-listen"))
}

// Parse reads a program's arguments, and the environment for the flags that
// they leave out. Even with an error, it returns what it could read.
func Parse(program Program, args []string, getenv func(string) string) (Flags, error) {
	o := Defaults(program)
	fs := o.flagSet()
	if err := fs.Parse(args); err != nil {
		return o, err
	}
	var modelFile string
	if args = fs.Args(); program == Serve && len(args) > 0 {
		modelFile, args = args[0], args[1:]
	}
	if len(args) > 0 {
		return o, fmt.Errorf("unexpected argument %q", args[0])
	}
	if o.Help || o.Version {
		return o, nil
	}
	var errs []error
	fromEnv := func(f *pflag.Flag, name string) {
		if text := getenv(name); text != "" && !f.Changed {
			f.Changed = true
			if err := f.Value.Set(text); err != nil {
				errs = append(errs, fmt.Errorf("%s=%q: %w", name, text, err))
			}
		}
	}
	fs.VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" && f.Name != "version" {
			fromEnv(f, envName(f.Name))
			fromEnv(f, legacyEnv[f.Name])
		}
	})
	if program == Serve {
		for _, name := range notForServe {
			if fs.Changed(name) {
				errs = append(errs, fmt.Errorf("--%s (%s) has no effect with rouse serve", name, envName(name)))
			}
		}
		if o.ModelFile = modelFile; modelFile == "" {
			errs = append(errs, errors.New("want a model file"))
		}
	}
	if o.Mirror { // Elsewhere, NAMESPACE tends to mean the pod's own.
		fromEnv(fs.Lookup("namespace"), "NAMESPACE")
	}
	o.Models.DirectScale = o.DirectScale
	o.Models.DirectScaleDown = o.DirectScaleDown
	if len(o.ReportTo) > 0 && !fs.Changed("grpc-listen") {
		o.GRPCListen = ""
	}
	return o, errors.Join(errs...)
}

// EnvPrefix starts the name of each variable that stands for a flag.
const EnvPrefix = "ROUSE_"

func envName(flag string) string {
	return EnvPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (o *Flags) addPools(text string) (model.Pools, error) { return o.Models.Pools.With(text) }
