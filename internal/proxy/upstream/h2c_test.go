package upstream

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A sizeNoter is an empty body that notes the buffer which it is read into.
type sizeNoter chan int

func (s sizeNoter) Read(p []byte) (int, error) {
	s <- len(p)
	return 0, io.EOF
}

func TestUploadOverHTTP2TakesASmallBufferWhateverThePodOffers(t *testing.T) {
	pod := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	pod.Config.Protocols, pod.Config.HTTP2 = new(http.Protocols), &http.HTTP2Config{MaxReadFrameSize: 4 << 20}
	pod.Config.Protocols.SetUnencryptedHTTP2(true)
	pod.Start()
	defer pod.Close()
	c := New(new(net.Dialer).DialContext)
	defer c.Close()

	for range 2 { // The first is sent before the pod's settings have arrived.
		size := make(sizeNoter, 1)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, pod.URL, struct{ io.Reader }{size})
		require.NoError(t, err)
		resp, err := c.h2c.RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, 16<<10, <-size)
	}
}
