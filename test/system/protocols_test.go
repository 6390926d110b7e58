package system

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

// echoGRPC answers each message of any method with itself. A StringValue has
// its text in field 1, as KServe's requests have the model's name.
func echoGRPC(_ any, stream grpc.ServerStream) error {
	stream.SetTrailer(metadata.Pairs("tokens", "7"))
	for {
		var msg wrapperspb.StringValue
		switch err := stream.RecvMsg(&msg); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case msg.GetValue() == "fail":
			return status.Error(codes.OutOfRange, "as asked")
		}
		if err := stream.SendMsg(&msg); err != nil {
			return err
		}
	}
}

func TestGRPC(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "servedName: inner"), `model: other`)
		conn := w.grpcClient(w.activator().traffic)
		server := grpc.NewServer(grpc.UnknownServiceHandler(echoGRPC))
		w.Cleanup(server.Stop)
		time.AfterFunc(time.Minute, func() { _ = server.Serve(must(w.network.Listen(pod.addr))) })

		var out wrapperspb.StringValue
		var trailer metadata.MD
		const infer = "/inference.GRPCInferenceService/ModelInfer"
		require.NoError(w, conn.Invoke(w.Context(), infer, wrapperspb.String("m"), &out, grpc.Trailer(&trailer)))
		assert.Equal(w, "inner", out.GetValue())
		assert.Equal(w, []string{"7"}, trailer.Get("tokens"))
		err := conn.Invoke(w.Context(), infer, wrapperspb.String("nothing"), &out)
		assert.Equal(w, codes.NotFound, status.Code(err))
		assert.ErrorContains(w, err, `The model "nothing" does not exist`)

		named := metadata.AppendToOutgoingContext(w.Context(), "model", "m")
		bothWays := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
		stream, err := conn.NewStream(named, bothWays, "/vllm.Inference/GenerateStream")
		require.NoError(w, err)
		for _, word := range []string{"one", "two"} {
			require.NoError(w, stream.SendMsg(wrapperspb.String(word)))
			require.NoError(w, stream.RecvMsg(&out))
			assert.Equal(w, word, out.GetValue())
			time.Sleep(2 * bodyStall)
		}
		require.NoError(w, stream.SendMsg(wrapperspb.String("fail")))
		assert.Equal(w, codes.OutOfRange, status.Code(stream.RecvMsg(&out)))
	})
}

func TestH2CClientReachesAnHTTP1Pod(t *testing.T) {
	w := onLoopback(t)
	next := make(chan string, 1)
	w.models(w.pod(lockstep("text/event-stream", next)).entry("m"))
	transport := w.client.Transport.(*http.Transport)
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	w.assertLockstep(w.activator().traffic, "m", next)
}

// An identity is a self-signed certificate, and so its own authority.
type identity struct {
	cert, key string // Files.
	client    *tls.Config
}

func (w *world) identity() *identity {
	dir := w.TempDir()
	id := &identity{cert: filepath.Join(dir, "tls.crt"), key: filepath.Join(dir, "tls.key")}
	w.renew(id)
	return id
}

func (w *world) renew(id *identity) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	w.write(id.cert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	w.write(id.key, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
	id.client = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	id.client.RootCAs.AddCert(must(x509.ParseCertificate(der)))
}

func TestTrafficTLSFollowsItsCertificate(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("m"))
		id := w.identity()
		a := w.activator(func(c *app.Config) { c.TLSCertFile, c.TLSKeyFile = id.cert, id.key })
		call := func(trust *tls.Config, h2 bool) (int, error) {
			transport := &http.Transport{DialContext: w.network.Dial, TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: h2}
			defer transport.CloseIdleConnections()
			resp, err := (&http.Client{Transport: transport}).Post("https://"+a.traffic+chatPath, "", strings.NewReader(chat("m")))
			if got := readReply(resp, err); got.outcome() != "200" {
				return 0, errors.New(got.outcome())
			}
			return resp.ProtoMajor, resp.Body.Close()
		}
		old := id.client
		assert.Equal(w, 1, must(call(old, false)))
		assert.Equal(w, 2, must(call(old, true)))

		w.renew(id)
		w.pass(time.Second)
		assert.Equal(w, 2, must(call(id.client, true)))
		_, err := call(old, true)
		assert.ErrorContains(w, err, "certificate")
	})
}

func TestMutualTLSForKEDAAndReports(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m`, `model: n`)
		id, stranger := w.identity(), w.identity()
		s := w.start(config.Scaler, func(c *app.Config) {
			c.GRPCTLSCertFile, c.GRPCTLSKeyFile, c.GRPCClientCAFile = id.cert, id.key, id.cert
		})
		presenting := func(own *identity) func(*app.Config) {
			return func(c *app.Config) {
				c.GRPCTLSCertFile = own.cert
				c.GRPCTLSKeyFile = own.key
				c.ReportCAFile = id.cert
			}
		}
		over := func(config *tls.Config) grpc.DialOption {
			return grpc.WithTransportCredentials(credentials.NewTLS(config))
		}
		good, bad := w.activator(reportingTo(s.grpc), presenting(id)), w.activator(reportingTo(s.grpc), presenting(stranger))
		good.begin(chat("m"))
		bad.begin(chat("n"))
		assert.Equal(w, 1, s.keda("m", over(id.client)).desired())
		assert.Zero(w, s.keda("n", over(id.client)).desired())
		assert.Zero(w, bad.metric("rouse_scalers_connected"))
		_, err := s.keda("m", over(&tls.Config{RootCAs: id.client.RootCAs})).poll()
		assert.Error(w, err)
		_, err = s.keda("m").poll()
		assert.Error(w, err)

		old := id.client
		w.renew(id)
		w.pass(time.Second)
		assert.Equal(w, 1, s.keda("m", over(id.client)).desired())
		_, err = s.keda("m", over(old)).poll()
		assert.Error(w, err)
	})
}

func TestCallsThatAPodTurnsAwayUnbegun(t *testing.T) {
	w := onLoopback(t)
	listener := must(w.network.Listen(anyPort))
	var runs atomic.Int64
	server := &http.Server{Protocols: new(http.Protocols), MaxHeaderBytes: 8 << 10, Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && runs.Add(1)%20 == 0 {
			rw.Header().Set("Connection", "close") // A GOAWAY.
		}
		rw.Header().Set("Content-Type", "application/grpc")
		_, _ = rw.Write(message)
		rw.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	w.models(fmt.Sprintf("model: m, endpoints: [%q]", listener.Addr()))
	conn := w.grpcClient(w.activator().traffic)
	call := func(headers ...string) error {
		return conn.Invoke(metadata.AppendToOutgoingContext(t.Context(), headers...), "/inference.GRPCInferenceService/ModelInfer",
			wrapperspb.String("m"), new(wrapperspb.StringValue))
	}

	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for range 105 {
				assert.NoError(t, call())
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 210, runs.Load())
	assert.Equal(t, codes.Internal, status.Code(call("authorization", strings.Repeat("x", 20<<10))), "headers that no retry can help")
}
