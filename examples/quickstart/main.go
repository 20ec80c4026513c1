// Quickstart reads a file into shared memory, and has a child process hash it
// there: go run ./examples/quickstart [FILE]
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
)

func main() {
	ctx := context.Background()
	node := must(handoff.Open(must(config.Load(""))))
	defer node.Close()
	if name := os.Getenv("QUICKSTART_PARENT"); name != "" {
		child(ctx, node, name)
	} else {
		parent(ctx, node, append(os.Args, must(os.Executable()))[1])
	}
}

func parent(ctx context.Context, node *handoff.Node, path string) {
	file := must(os.Open(path))
	defer file.Close()
	buf := must(node.Alloc(ctx, int(must(file.Stat()).Size())))
	defer buf.Release()
	must(io.ReadFull(file, buf.Bytes())) // straight into shared memory

	name := rand.Text()
	listener := must(node.Listen(name))
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), "QUICKSTART_PARENT="+name), os.Stderr
	check(cmd.Start())
	startup, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn := must(listener.Accept(startup))

	start := time.Now()
	check(conn.Send(ctx, nil, buf)) // no copy, whatever the size
	must(conn.Recv(ctx))
	handOver := time.Since(start)
	hash := must(conn.Recv(ctx)).Meta
	check(cmd.Wait())
	fmt.Printf("strategy   %s\nsize       %d bytes\nsha256     %x\nhand-over  %v\n",
		node.Stats().Strategy, len(buf.Bytes()), hash, handOver)
}

func child(ctx context.Context, node *handoff.Node, name string) {
	conn := must(node.Dial(ctx, name))
	msg := must(conn.Recv(ctx))
	defer msg.Release()
	check(conn.Send(ctx, []byte("got it")))
	hash := sha256.Sum256(msg.Buffers[0].Bytes()) // the parent's own pages
	check(conn.Send(ctx, hash[:]))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
