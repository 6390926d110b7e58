// Command server is the model server of bench/serve. It is small, so that it starts at once.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	started := time.Now()
	port := flag.String("port", "", "to listen on")
	load := flag.Duration("load", 0, "answer 503 for between this long and twice as long")
	gpu := flag.String("gpu", "", "a file to lock, together with a child process")
	flag.Parse()
	if *gpu != "" {
		takeGPU(*gpu)
	}
	ready := started.Add(*load + rand.N(*load+1))
	log.Fatal(http.ListenAndServe(net.JoinHostPort("127.0.0.1", *port), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived := time.Now()
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case arrived.Before(ready):
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Query().Has("crash"):
			log.Fatal("asked to crash")
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"pid": os.Getpid(), "port": *port, "started": started, "ready": ready, "arrived": arrived})
		}
	})))
}

// takeGPU leaves a mark if the GPU is taken. The child outlives a SIGTERM by a moment.
func takeGPU(path string) {
	lock, err := os.Create(path)
	if err == nil {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if err != nil {
		log.Fatal(err, os.WriteFile(path+".clash", nil, 0o600))
	}
	child := exec.Command("sh", "-c", `trap 'sleep 0.02; exit' TERM; while :; do sleep 1 & wait; done`)
	child.ExtraFiles = []*os.File{lock}
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
}
