// Fanout sends 4K frames to consumers that come, go, lag, freeze and crash. One
// that cannot keep up loses frames, and never holds up the others.
//
//	go run ./examples/fanout [-frames N] [-http localhost:8080]
//
// With -http, the Node's Stats are at /debug/vars.
package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"expvar"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
)

const (
	frameBytes = 3840 * 2160 * 3 / 2 // NV12
	frameTime  = time.Second / 60

	// A consumer has at most this many frames on loan, and one more waits for it.
	// max_memory must allow that for all of them, or Alloc would wait.
	maxLent = 2
)

func main() {
	log.SetFlags(0)
	frames := flag.Int("frames", 300, "send `N` frames")
	address := flag.String("http", "", "serve /debug/vars at `ADDRESS`")
	role := flag.String("consume", "", "be a consumer that plays `ROLE`, of the producer named in the argument")
	flag.Parse()
	node := must(handoff.Open(must(config.Load(""))))
	defer node.Close()
	if *role != "" {
		consume(node, *role, flag.Arg(0))
		return
	}
	expvar.Publish("handoff", expvar.Func(func() any { return node.Stats() }))
	if *address != "" {
		go func() { log.Fatal(http.ListenAndServe(*address, nil)) }()
	}
	produce(node, *frames)
	fmt.Println("stats:", expvar.Get("handoff"))
}

func produce(node *handoff.Node, frames int) {
	ctx, stop := context.WithCancel(context.Background())
	var (
		running sync.WaitGroup
		outlets []*outlet
		joins   = make(chan *handoff.Conn)
	)
	name := rand.Text()
	listener := must(node.Listen(name))
	go func() {
		for conn, err := listener.Accept(ctx); err == nil; conn, err = listener.Accept(ctx) {
			joins <- conn
		}
	}()
	for _, role := range []string{"steady", "slow", "frozen", "crashing", "passing"} {
		running.Go(func() { keepStarting(ctx, role, name) })
	}

	for number, tick := 0, time.Tick(frameTime); number < frames; {
		select {
		case conn := <-joins:
			o := &outlet{conn: conn, next: make(chan handoff.Buffer, 1), gone: make(chan struct{})}
			outlets = append(outlets, o)
			running.Go(func() { o.pour(ctx) })
		case <-tick:
			frame := must(node.Alloc(ctx, frameBytes))
			binary.LittleEndian.PutUint64(frame.Bytes(), uint64(number)) // a camera would fill the rest
			outlets = slices.DeleteFunc(outlets, func(o *outlet) bool { return !o.offer(frame) })
			frame.Release()
			number++
		}
	}
	stop()
	running.Wait()
	for _, o := range outlets {
		o.withdraw()
	}
	fmt.Println("produced", frames, "frames")
}

// keepStarting runs a consumer, and runs it again whenever it ends.
func keepStarting(ctx context.Context, role, name string) {
	for ctx.Err() == nil {
		cmd := exec.CommandContext(ctx, must(os.Executable()), "-consume", role, name)
		cmd.Stderr = os.Stderr
		_ = cmd.Run() // some crash on purpose
		time.Sleep(10 * frameTime)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
