//go:build long

package flood

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	chatPath  = "/v1/chat/completions"
	inferPath = "/inference.GRPCInferenceService/ModelInfer"
)

func chat(name string, size int) []byte {
	return fmt.Appendf(nil, `{"messages":[{"role":"user","content":"%s"}],"model":%q}`, strings.Repeat("x", size), name)
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	encoder := brotli.NewWriterOptions(&out, brotli.WriterOptions{Quality: 5, LGWin: 24})
	_, _ = encoder.Write(data) // Writing to memory cannot fail.
	_ = encoder.Close()
	return out.Bytes()
}

func (f *flood) start() {
	http1 := &http.Transport{MaxIdleConnsPerHost: 1000}
	f.repeat("trickles 64 KiB", 4096, time.Second, func() string { return f.upload(64<<10, 1, time.Second) })
	f.repeat("stalls 4 MiB into 32", 7, time.Second, func() string { return f.upload(32<<20, 4<<20, time.Hour) })
	for i := range 5 {
		body := chat(sleeper(i), 2<<20)
		f.repeat("holds 2 MiB for a sleeping model", 70, 5*time.Second, func() string { return f.post(http1, chatPath, body) })
	}

	message := make([]byte, 1_100_000)
	call := func(connection *http.Transport, name string, size int) func() string {
		return func() string {
			return f.post(connection, inferPath, message[:size], "Content-Type", "application/grpc", "Model", name)
		}
	}
	for range 5 {
		f.repeat("holds a gRPC call of 1 MiB", 200, 5*time.Second, call(oneConnection(), sleeper(5), 1<<20))
	}
	shared := oneConnection()
	f.repeat("holds a gRPC call beside the good client", 1, time.Second, call(shared, sleeper(6), 1_100_000))
	f.repeat("holds a gRPC call beside the good client", 40, time.Second, call(shared, sleeper(6), 30_000))

	bomb := compress(chat("unknown", 17<<20))
	f.repeat(fmt.Sprintf("sends %d bytes of brotli that make 17 MiB", len(bomb)), 100, time.Second, func() string {
		return f.post(http1, chatPath, bomb, "Content-Encoding", "br")
	})

	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(chat("unknown", 17<<20))
	_ = zipper.Close()
	f.repeat("sends gzip that makes 17 MiB", 100, time.Second, func() string {
		return f.post(http1, chatPath, zipped.Bytes(), "Content-Encoding", "gzip")
	})

	mistyped := chat("sleper-0001", 100)
	f.repeat("mistypes a name", 64, 0, func() string { return f.post(http1, chatPath, mistyped) })

	f.behave(http1, "/echo/", compress(chat(warmModel, 1000)), "Content-Encoding", "br") // The simulated chat route reads no brotli.
	for _, size := range []int{1000, 200_000} {
		f.behave(&http.Transport{DisableKeepAlives: true}, chatPath, chat(warmModel, size))
		f.behave(shared, chatPath, chat(warmModel, size))
	}
}

// repeat starts n clients that each try again after a pause, and counts how their requests end.
func (f *flood) repeat(kind string, n int, pause time.Duration, request func() string) {
	for range n {
		f.clients.Go(func() {
			for {
				outcome := request()
				if f.ctx.Err() != nil {
					outcome = "open at the end"
				}
				f.mu.Lock()
				f.outcomes[kind+": "+outcome]++
				f.mu.Unlock()
				if f.ctx.Err() != nil || proc.Sleep(f.ctx, pause) != nil {
					return
				}
			}
		})
	}
}

// behave starts a client of the warm model.
func (f *flood) behave(transport *http.Transport, path string, body []byte, headers ...string) {
	f.clients.Go(func() {
		for proc.Sleep(f.ctx, 50*time.Millisecond) == nil {
			began := time.Now()
			outcome := f.post(transport, path, body, headers...)
			f.mu.Lock()
			if outcome == "200" {
				f.good = append(f.good, time.Since(began).Round(time.Millisecond))
			} else if f.ctx.Err() == nil {
				f.failures = append(f.failures, fmt.Errorf("the good client's %d bytes: %s", len(body), outcome))
			}
			f.mu.Unlock()
		}
	})
}

// oneConnection returns a transport whose requests share one HTTP/2 connection.
func oneConnection() *http.Transport {
	t := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}

// post returns the status. headers alternate names and values.
func (f *flood) post(transport *http.Transport, path string, body []byte, headers ...string) string {
	req, err := http.NewRequestWithContext(f.ctx, http.MethodPost, "http://"+f.addr+path, bytes.NewReader(body))
	if err != nil {
		return err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return outcomeOf(transport.RoundTrip(req))
}

func outcomeOf(resp *http.Response, err error) string {
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(resp.Body)
	}
	switch {
	case err != nil:
		return "connection failed"
	case resp.Header.Get("Grpc-Status") != "":
		return "gRPC status " + resp.Header.Get("Grpc-Status")
	}
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", gjson.GetBytes(body, "error.code").Str))
}

// upload declares a length, sends the first bytes, and then one more after each pause.
func (f *flood) upload(declared, first int, pause time.Duration) string {
	conn, err := net.Dial("tcp", f.addr)
	if err != nil {
		return "connection failed"
	}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n{%s", chatPath, declared, strings.Repeat(" ", first))
		for err == nil && proc.Sleep(ctx, pause) == nil {
			_, err = io.WriteString(conn, " ")
		}
	}()
	return outcomeOf(http.ReadResponse(bufio.NewReader(conn), nil))
}
