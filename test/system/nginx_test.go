package system

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// throughNginx sends the world's requests through a stock nginx in front of addr.
func (w *world) throughNginx(addr string) {
	binary, err := exec.LookPath("nginx")
	if err != nil {
		w.Skip("nginx is not installed")
	}
	dir := must(os.MkdirTemp("", "nginx")) // A socket's path must be short.
	w.Cleanup(func() { _ = os.RemoveAll(dir) })
	config, socket := filepath.Join(dir, "nginx.conf"), filepath.Join(dir, "socket")
	w.write(config, fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen unix:%s; location / { proxy_pass http://%s; } }
}`, socket, addr))
	cmd := exec.Command(binary, "-p", dir, "-c", config)
	cmd.Stderr = w.Output()
	require.NoError(w, cmd.Start())
	w.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	w.eventually("nginx has started", func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		return err == nil
	})
	w.client.Transport.(*http.Transport).DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
}
