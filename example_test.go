package handoff_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The two Nodes would usually be in separate processes.
func Example() {
	ctx, name := context.Background(), rand.Text()
	producer, err := handoff.Open(config.Config{})
	check(err)
	defer producer.Close()
	consumer, err := handoff.Open(config.Config{})
	check(err)
	defer consumer.Close()

	listener, err := consumer.Listen(name)
	check(err)
	out, err := producer.Dial(ctx, name)
	check(err)
	in, err := listener.Accept(ctx)
	check(err)

	buf, err := producer.Alloc(ctx, 5)
	check(err)
	copy(buf.Bytes(), "hello")
	check(out.Send(ctx, []byte("greeting"), buf))
	buf.Release() // the consumer has its own reference

	msg, err := in.Recv(ctx)
	check(err)
	defer msg.Release()
	fmt.Printf("%s: %s\n", msg.Meta, msg.Buffers[0].Bytes())
	// Output: greeting: hello
}
