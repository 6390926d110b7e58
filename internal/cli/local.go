package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/cli/statusview"
	"github.com/rouse-scaler/rouse/internal/config"
)

// localURL returns where "rouse serve" would have its admin port, if it were started from here with no flags.
func localURL() *url.URL {
	addr := cmp.Or(os.Getenv(config.EnvPrefix+"ADMIN_LISTEN"), config.Defaults(config.Serve).AdminListen)
	host, port, _ := net.SplitHostPort(addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: installed.StatusPath}
}

// localStatus returns nil unless "rouse serve" answers at u. Prometheus has the same port, and so may a port forward.
func localStatus(ctx context.Context, u *url.URL) *status.Status {
	const patience = 2 * time.Second
	s, err := installed.StatusAt(ctx, &http.Client{Timeout: patience}, u)
	if err != nil || !s.Local {
		return nil
	}
	return s
}

// choose has a command talk to the "rouse serve" of this machine, unless it is
// told otherwise, or there is a cluster too and only that can have the model.
func (o *statusOptions) choose(cmd *cobra.Command, name string) {
	if o.url != nil || slices.ContainsFunc(clusterFlags, cmd.Flags().Changed) {
		return
	}
	u := localURL()
	s := localStatus(cmd.Context(), u)
	if s == nil {
		return
	}
	if _, err := o.connect(); err != nil {
		o.url = u
		return
	}
	named, err := statusview.Filter{Namespace: o.Namespace, Name: name}.Apply(s)
	if err != nil || o.Namespace != "" && len(named.Models) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Asking the cluster, since rouse serve at %s has no such model.\n", u.Host)
		return
	}
	o.url = u
	fmt.Fprintf(cmd.ErrOrStderr(), "Asking rouse serve at %s. For the cluster, give --context.\n", u.Host)
}
