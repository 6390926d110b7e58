package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

// A peer is a proxy that runs as one process, with one thread for its work.
type peer struct {
	name  string
	rouse bool
	start func(ctx context.Context, backend string) (*proc.Process, error)
}

const bareName = "bare ReverseProxy"

// findPeers returns the peers that were asked for and are installed.
func findPeers(ctx context.Context, bench *proc.Bench, opts options) (peers []peer, err error) {
	for _, name := range opts.peers {
		var found []peer
		switch name {
		case "rouse":
			found, err = activators(ctx, bench, opts)
		case "bare":
			found, err = bare(ctx, bench)
		case "nginx":
			found = installed(bench, "nginx", "nginx", nginxConfig, "-e", "stderr", "-p", bench.Path(""), "-c")
		case "haproxy":
			found = installed(bench, "HAProxy", "haproxy", haproxyConfig, "-db", "-f")
		default:
			err = fmt.Errorf("-peers: %q is none of rouse, bare, nginx and haproxy", name)
		}
		if err != nil {
			return nil, err
		}
		peers = append(peers, found...)
	}
	return peers, nil
}

// activators returns a peer for each binary with each number of models.
func activators(ctx context.Context, bench *proc.Bench, opts options) (peers []peer, _ error) {
	binaries := opts.activators
	if len(binaries) == 0 {
		built, err := bench.Build(ctx, "cmd/activator")
		if err != nil {
			return nil, err
		}
		binaries = []string{built}
	}
	for _, binary := range binaries {
		for _, models := range opts.models {
			name := "Rouse"
			if len(binaries) > 1 {
				name += ", " + filepath.Base(binary)
			}
			if len(opts.models) > 1 {
				name += fmt.Sprintf(", %d models", models)
			}
			peers = append(peers, peer{name, true, func(ctx context.Context, backend string) (*proc.Process, error) {
				return startActivator(ctx, bench, binary, backend, models)
			}})
		}
	}
	return peers, nil
}

// startActivator has the backend serve one model. The others sleep.
func startActivator(ctx context.Context, bench *proc.Bench, binary, backend string, models int) (*proc.Process, error) {
	entries := []proc.Entry{{"model": modelName, "endpoints": backend, "affinity": "prefix"}}
	for i := 1; i < models; i++ {
		entries = append(entries, proc.Entry{"model": fmt.Sprint("model-", i)})
	}
	if err := bench.SetModels(entries...); err != nil {
		return nil, err
	}
	p, err := bench.StartActivatorAt(ctx, binary)
	if err != nil {
		return nil, err
	}
	// The garbage of a long model file is no cost of a request.
	return p, proc.Sleep(ctx, time.Duration(models)*100*time.Microsecond)
}

func bare(ctx context.Context, bench *proc.Bench) ([]peer, error) {
	binary, err := bench.Build(ctx, "bench/proxies/bare")
	return []peer{{name: bareName, start: func(ctx context.Context, backend string) (*proc.Process, error) {
		addr, err := freeAddr()
		if err != nil {
			return nil, err
		}
		return proc.StartServer(ctx, addr, binary, addr, backend)
	}}}, err
}

// installed returns no peer if the program is missing. The path of its
// configuration follows args.
func installed(bench *proc.Bench, name, program, config string, args ...string) []peer {
	binary, err := exec.LookPath(program)
	if err != nil {
		binary, err = exec.LookPath("/usr/sbin/" + program) // Only root has it on PATH.
	}
	if err != nil {
		fmt.Printf("Skipped %s, which is not installed.\n\n", name)
		return nil
	}
	return []peer{{name: name, start: func(ctx context.Context, backend string) (*proc.Process, error) {
		addr, err := freeAddr()
		if err != nil {
			return nil, err
		}
		file := bench.Path(program + ".conf")
		if err := os.WriteFile(file, fmt.Appendf(nil, config, addr, backend), 0o600); err != nil {
			return nil, err
		}
		return proc.StartServer(ctx, addr, binary, append(args, file)...)
	}}}
}

func freeAddr() (string, error) {
	listener, err := net.Listen("tcp", proc.AnyPort)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Bodies stay in memory, chunks are passed on at once, and connections are kept.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 2048; }
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  client_body_buffer_size 1m;
  keepalive_requests 100000000;
  upstream backend { server %[2]s; keepalive 512; keepalive_requests 100000000; }
  server {
    listen %[1]s;
    location / {
      proxy_pass http://backend;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_buffering off;
    }
  }
}
`

// Without http-no-delay, the kernel is told to gather chunks for 200 ms.
const haproxyConfig = `global
  nbthread 1
  maxconn 1024
defaults
  mode http
  timeout connect 10s
  timeout client 1m
  timeout server 1m
  http-reuse always
  option http-no-delay
listen proxy
  bind %s
  server backend %s
`
