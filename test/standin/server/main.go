// Command server is a simulated model server for a container. It is static, so it is all that its image needs.
//
// Like a server that is a container's first process and has no handler, it ignores SIGTERM unless told otherwise.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// gpuTaken is the exit status if another server has the GPU.
const gpuTaken = 99

func main() {
	port := flag.String("port", "", "the port to listen on")
	gpu := flag.String("gpu", "", "a file whose lock stands for the GPU")
	polite := flag.Bool("polite", false, "exit at SIGTERM")
	flag.Parse()
	fmt.Println("arguments:", flag.Args())

	if *gpu != "" {
		fd, err := syscall.Open(*gpu, syscall.O_RDONLY, 0)
		if err != nil {
			log.Fatal(err)
		}
		if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
			os.Exit(gpuTaken)
		}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	server, err := fakemodel.Start("127.0.0.1:"+*port, fakemodel.Config{TokenInterval: time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", server.Addr())
	for range signals {
		if *polite {
			return
		}
	}
}
