package clients

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// overTLS returns the URL of a server behind TLS and HTTP/2, and a file with its certificate.
func overTLS(t *testing.T, s *server) (secureURL, certFile string) {
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.addr}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	certFile = filepath.Join(t.TempDir(), "ca.crt")
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	require.NoError(t, os.WriteFile(certFile, cert, 0o600))
	return front.URL, certFile
}

func TestRemoteAnswersForAColdModel(t *testing.T) {
	t.Parallel()
	hosted := llamaServerWith(t, "tiny", "--alias", "hosted", "--api-key", "sk-remote")
	hosted.start()
	await(t, func() error { return getJSON(t.Context(), hosted.url()+"/health", new(struct{})) })
	secureURL, certFile := overTLS(t, hosted)
	remotes := filepath.Join(t.TempDir(), "remotes.yaml")
	text := fmt.Sprintf("remotes: [{name: far, url: '%s/v1', model: hosted, apiKey: sk-remote}]", secureURL)
	require.NoError(t, os.WriteFile(remotes, []byte(text), 0o600))

	own := llamaServer(t, "tiny").with("fallbackRemote: far")
	a := activateIn(t, []string{"SSL_CERT_FILE=" + certFile}, []string{"--remotes-file=" + remotes}, own)
	calls := []call{chat, chatStream, message, messageStream}
	askAll := func() (texts []string) {
		for _, ask := range calls {
			began := time.Now()
			text, err := ask(target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 8})
			require.NoError(t, err)
			t.Log("answered in", time.Since(began))
			texts = append(texts, text)
		}
		return texts
	}
	const counted = `rouse_remote_requests_total{code="200",model_name="tiny",namespace="default",remote="far"} 4`

	cold := askAll()
	a.awaitMetric(counted)
	own.up(t)
	a.await(isUp)
	assert.Equal(t, cold, askAll())
	assert.Contains(t, a.metrics(), counted, "the later ones are answered by its own pod")
}

// tunnelTo returns the URL of a proxy that leads every CONNECT to one address, and the hosts that it is asked for.
func tunnelTo(t *testing.T, addr string) (proxyURL string, hosts <-chan string) {
	asked := make(chan string, 10)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", addr)
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, asked
}

func TestRemoteIsReachedThroughAProxy(t *testing.T) {
	t.Parallel()
	secureURL, certFile := overTLS(t, llamaServer(t, "tiny").up(t))
	proxyURL, hosts := tunnelTo(t, strings.TrimPrefix(secureURL, "https://"))
	remotes := filepath.Join(t.TempDir(), "remotes.yaml")
	// The test certificate is for this name, which only the proxy is told.
	text := "remotes: [{name: far, url: 'https://example.com/v1', model: tiny}]"
	require.NoError(t, os.WriteFile(remotes, []byte(text), 0o600))

	env := []string{"SSL_CERT_FILE=" + certFile, "HTTPS_PROXY=" + proxyURL}
	a := activateIn(t, env, []string{"--remotes-file=" + remotes}, llamaServer(t, "tiny").with("fallbackRemote: far"))
	_, err := chatStream(target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 8})
	require.NoError(t, err)
	assert.Equal(t, "example.com:443", <-hosts)
}
