package config

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseLine(program Program, line string, env map[string]string) (Flags, error) {
	flags, err := Parse(program, strings.Fields(line), func(name string) string { return env[name] })
	return flags, cmp.Or(err, flags.Validate())
}

func TestFlagBeatsOwnVariableBeatsLegacyVariable(t *testing.T) {
	cfg, err := parseLine(Activator, "--window=1m --max-body 1Mi", map[string]string{
		"ROUSE_WINDOW": "2m", "WINDOW_SEC": "3", "ROUSE_MAX_REPLICAS": "5", "MAX_REPLICAS": "6",
		"CLEANUP_INTERVAL": "300", "CAPACITY_RPS": "1.5", "ROUSE_VERSION": "1.2", "NAMESPACE": "not-without-mirror",
	})
	require.NoError(t, err)
	assert.Equal(t, time.Minute, cfg.Models.Window)
	assert.Equal(t, 5, cfg.Models.MaxReplicas)
	assert.Equal(t, 1.5, cfg.Models.CapacityRPS)
	assert.Equal(t, 5*time.Minute, cfg.CleanupInterval)
	assert.EqualValues(t, 1<<20, cfg.MaxBody)
	assert.Equal(t, []string{"default"}, cfg.Namespaces)
}

func TestReportingClosesTheGRPCPortUnlessAsked(t *testing.T) {
	flags, err := parseLine(Activator, "--report-to=a:1,b:2", nil)
	require.NoError(t, err)
	assert.Empty(t, flags.GRPCListen)

	flags, err = parseLine(Activator, "--report-to=a:1", map[string]string{"ROUSE_GRPC_LISTEN": ":7"})
	require.NoError(t, err)
	assert.Equal(t, ":7", flags.GRPCListen)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--capacity-rps=0":         `"0" for "--capacity-rps"`,
		"--listen=8080":            "host:port",
		"--report-to=scaler":       "host:port",
		"--namespace=A":            "Kubernetes name",
		"--claim=scaler:50051":     "without a port",
		"--min-replicas-on-wake=9": "above --max-replicas=8",
		"--tls-key-file=k":         "given together",
		"--report-ca-file=ca":      "no effect",
		"--grpc-client-ca-file=ca": "no effect",
		"--pool=main":              "name=gpus",
		"--pool=a=1 --pool=a=2":    "given twice",
		"--pool=a=1@":              "at least one namespace",
		"models.yaml":              "unexpected argument",
	} {
		_, err := parseLine(Activator, line, nil)
		assert.ErrorContains(t, err, want, line)
	}
	_, err := parseLine(Activator, "", map[string]string{"WINDOW_SEC": "soon"})
	assert.ErrorContains(t, err, `WINDOW_SEC="soon"`)
	_, err = parseLine(Scaler, "--max-body=1", nil)
	assert.ErrorContains(t, err, "unknown flag")
}

func TestServeKeepsToThisMachine(t *testing.T) {
	f, err := Parse(Serve, []string{"models.yaml"}, func(string) string { return "" })
	require.NoError(t, err)
	assert.Equal(t, []string{"models.yaml", "127.0.0.1:8080", "127.0.0.1:9090", ""}, []string{f.ModelFile, f.Listen, f.AdminListen, f.GRPCListen})
	assert.NotContains(t, Usage(Serve), "--kubeconfig")
}
