package loader_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/loader"
)

// The workers are copies of this program, whose main calls Serve if IsWorker.
func Example() {
	ctx := context.Background()
	l, err := loader.Start(ctx, config.Config{}, loader.Options{Workers: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	for result, err := range l.Map(ctx, slices.Values([][]byte{[]byte("size 100"), []byte("fail no such file")})) {
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("task", result.Index, "gave", len(result.Buffers[0].Bytes()), "bytes")
		result.Release()
	}
	// Output:
	// task 0 gave 100 bytes
	// loader: task 1: no such file
}
