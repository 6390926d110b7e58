package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

const kubeconfigOf = `{apiVersion: v1, kind: Config, current-context: c,
contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`

func TestWhichRouseIsAsked(t *testing.T) {
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	for _, tc := range []struct {
		serves, hasCluster bool
		line               string
		local              bool
		says               string
	}{
		{serves: true, line: "status", local: true},
		{serves: true, hasCluster: true, line: "status qwen", local: true, says: "Asking rouse serve at 127.0.0.1"},
		{serves: true, hasCluster: true, line: "status llama", says: "Asking the cluster"},
		{serves: true, hasCluster: true, line: "status --context c", says: "rouse: "},
		{serves: false, line: "status", says: "no rouse serve answers"},
		{serves: false, line: "logs qwen", says: "use kubectl logs"},
	} {
		admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(status.Status{Local: tc.serves, Models: []status.Model{{Model: "qwen"}}})
		}))
		kubeconfig := filepath.Join(t.TempDir(), "config")
		if tc.hasCluster {
			require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, kubeconfigOf, cluster.URL), 0o600))
		}
		t.Setenv("KUBECONFIG", kubeconfig)
		t.Setenv("KUBERNETES_SERVICE_HOST", "")
		t.Setenv("ROUSE_ADMIN_LISTEN", admin.Listener.Addr().String())
		var out, errs strings.Builder
		code := Run(t.Context(), strings.Fields("rouse "+tc.line), nil, &out, &errs)
		admin.Close()
		assert.Equal(t, tc.local, code == 0 && strings.Contains(out.String(), "qwen"), tc)
		assert.Contains(t, errs.String(), tc.says)
		assert.Equal(t, tc.says == "", errs.Len() == 0, tc)
	}
}
