package strategy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The two instances would usually be in separate processes, and the address and
// the handle would travel between them as text.
func Example() {
	ctx := context.Background()
	exporter, receiver := must(registry.Open(config.Config{})), must(registry.Open(config.Config{}))
	defer receiver.Close()

	created := must(exporter.Create(ctx, 5, strategy.ReadOnly))
	copy(created.Bytes(), "hello")
	handle := must(exporter.Export(ctx, created, receiver.Address()))
	_, _ = exporter.Release(created), exporter.Close() // the receiver has its own reference

	imported := must(receiver.Import(ctx, handle))
	fmt.Println(string(imported.Bytes()))
	_ = receiver.Release(imported)
	// Output: hello
}
