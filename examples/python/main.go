// Python feeds batches to a NumPy process, and gets arrays back:
//
//	go run ./examples/python
//
// python3, or $PYTHON, must have the packages numpy and handoff.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
)

//go:embed means.py
var script string

// An array is the meta of a message whose Buffer has the elements.
type array struct {
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
}

const images, channels, side = 64, 3, 224

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	cfg, err := config.Load("") // Python reads the same environment
	if err != nil {
		return err
	}
	node, err := handoff.Open(cfg)
	if err != nil {
		return err
	}
	defer node.Close()
	name := rand.Text()
	listener, err := node.Listen(name)
	if err != nil {
		return err
	}
	python := exec.Command(cmp.Or(os.Getenv("PYTHON"), "python3"), "-c", script, name)
	python.Stderr = os.Stderr
	ctx, ended := context.WithCancelCause(context.Background())
	go func() { ended(python.Run()) }()
	conn, err := listener.Accept(ctx)
	if err != nil {
		return fmt.Errorf("run %s, which needs numpy and handoff (pip install ./python): %w", python.Path, context.Cause(ctx))
	}
	for batch := range 5 {
		if err := exchange(ctx, node, conn, batch); err != nil {
			return err
		}
	}
	_ = conn.Close()
	<-ctx.Done()
	return nil
}

func exchange(ctx context.Context, node *handoff.Node, conn *handoff.Conn, batch int) error {
	buf, err := node.Alloc(ctx, images*channels*side*side)
	if err != nil {
		return err
	}
	defer buf.Release()
	for i, pixels := 0, buf.Bytes(); i < len(pixels); i++ {
		pixels[i] = byte(10*batch + i/(side*side)%channels)
	}
	meta, _ := json.Marshal(array{"uint8", []int{images, channels, side, side}})

	start := time.Now()
	if err := conn.Send(ctx, meta, buf); err != nil {
		return err
	}
	reply, err := conn.Recv(ctx)
	if err != nil {
		return err
	}
	defer reply.Release()
	var result array
	if err := json.Unmarshal(reply.Meta, &result); err != nil {
		return err
	}
	data := reply.Buffers[0].Bytes() // aligned, so it can be read in place
	means := unsafe.Slice((*float32)(unsafe.Pointer(&data[0])), len(data)/4)
	fmt.Printf("batch %d: %s%v in %v; the first image's means are %v\n", batch, result.DType, result.Shape, time.Since(start), means[:channels])
	return nil
}
