package app

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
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

// options are what a command line sets.
type options struct {
	Config
	logLevel zapcore.Level
	help     bool
	version  bool
}

func (o *options) flags() *pflag.FlagSet {
	fs := pflag.NewFlagSet(string(o.Program), pflag.ContinueOnError)
	fs.SortFlags = false
	if o.Program == Activator {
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
	define(fs, &o.Models.CapacityRPS, model.ParsePositive, "capacity-rps", "default `number` of requests per second for one replica")
	define(fs, &o.Models.MinReplicasOnWake, model.ParseCount, "min-replicas-on-wake", "default least `number` of replicas for a model that is awake")
	define(fs, &o.Models.MaxReplicas, model.ParseCount, "max-replicas", "default greatest `number` of replicas")
	fs.BoolVar(&o.DirectScale, "direct-scale", false, "raise a workload's replicas at once, without waiting for the HPA; needs its own RBAC rule")
	define(fs, &o.Models.Pools, o.addPools, "pool", "a GPU pool, as `name=gpus`, or name=gpus@ns1+ns2 to limit it to namespaces; repeatable")

	if o.Program == Activator {
		define(fs, &o.MaxBody, model.ParseSize, "max-body", "largest `size` of a body that is searched or held")
		define(fs, &o.MaxBuffered, model.ParseSize, "max-buffered", "`size` of all bodies in memory together")
		define(fs, &o.APIKeysFile, parseText, "api-keys-file", "require one of the keys in this `file`")
		define(fs, &o.AllowedRoutes, listOf(parseRoute), "allow-routes", "comma `list` of management routes to forward, or * for all")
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
	define(fs, &o.logLevel, zapcore.ParseLevel, "log-level", "lowest `level` to log: debug, info, warn or error")
	fs.BoolVar(&o.version, "version", false, "print the version")
	fs.BoolVarP(&o.help, "help", "h", false, "print this help")
	return fs
}

// parse reads the flags, and the environment for those that are not given.
func (o *options) parse(args []string, getenv func(string) string) error {
	fs := o.flags()
	if err := fs.Parse(args); err != nil {
		return err
	}
	if fs.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", fs.Arg(0))
	}
	if o.help || o.version {
		return nil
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
	if o.Mirror { // Elsewhere, NAMESPACE tends to mean the pod's own.
		fromEnv(fs.Lookup("namespace"), "NAMESPACE")
	}
	if len(o.ReportTo) > 0 && !fs.Changed("grpc-listen") {
		o.GRPCListen = ""
	}
	return errors.Join(errs...)
}

func envName(flag string) string {
	return "ROUSE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// A value is a flag with its own parser. Given twice, the later one wins.
type value[T any] struct {
	at    *T
	parse func(string) (T, error)
}

func define[T any](fs *pflag.FlagSet, at *T, parse func(string) (T, error), name, usage string) {
	fs.Var(value[T]{at, parse}, name, usage)
}

func (value[T]) Type() string { return "value" }

func (v value[T]) Set(text string) (err error) {
	*v.at, err = v.parse(strings.TrimSpace(text))
	return err
}

func (v value[T]) String() string {
	if list, ok := any(*v.at).([]string); ok {
		return strings.Join(list, ",")
	}
	return fmt.Sprint(*v.at)
}

func listOf(parse func(string) (string, error)) func(string) ([]string, error) {
	return func(text string) ([]string, error) {
		items := model.ParseList(text)
		if len(items) == 0 {
			return nil, errors.New("must not be empty")
		}
		for i, item := range items {
			var err error
			if items[i], err = parse(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
}

// addPools returns the pools so far, and those in a comma list.
func (o *options) addPools(text string) (model.Pools, error) {
	pools := o.Models.Pools
	for _, item := range model.ParseList(text) {
		pool, err := model.ParsePool(item)
		if err != nil {
			return nil, err
		} else if _, taken := pools.Find(pool.Name); taken {
			return nil, fmt.Errorf("the pool %s is given twice", pool.Name)
		}
		pools = append(pools, pool)
	}
	return pools, nil
}

func parseText(text string) (string, error) { return text, nil }

func parseListen(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", errors.New("want host:port or :port")
	}
	return text, nil
}

func parseTarget(text string) (string, error) {
	if _, err := parseListen(text); err != nil || strings.HasPrefix(text, ":") || strings.Contains(text, "/") {
		return "", errors.New("want host:port")
	}
	return text, nil
}

func parseNamespace(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	return model.ParseLabel(text)
}

func parseClaim(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err == nil {
		return "", errors.New("want a host without a port")
	}
	return text, nil
}

func parseRoute(text string) (string, error) {
	if text != "*" && !strings.HasPrefix(text, "/") {
		return "", errors.New("want paths such as /sleep, or *")
	}
	return strings.ToLower(strings.TrimSuffix(text, "/")), nil
}

// parseOrigin returns an origin as browsers spell it.
func parseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		return "", errors.New("want origins such as https://chat.example.com or http://localhost:3000, with no path or wildcard; or * for all")
	}
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}
