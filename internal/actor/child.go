package actor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

const childEnv = "HANDOFF_ACTOR"

// ServeIfChild returns at once unless Start started this process. Then it
// serves calls, and exits when the parent is done or dead.
func ServeIfChild() {
	if os.Getenv(childEnv) == "" {
		return
	}
	_ = os.Unsetenv(childEnv)
	var (
		calls   sync.WaitGroup
		cancels sync.Map // context.CancelFunc by request ID
		output  sync.Mutex
	)
	life, end := context.WithCancel(context.Background())
	for input := json.NewDecoder(os.Stdin); ; {
		var req request
		if input.Decode(&req) != nil {
			break
		}
		if req.Cancel {
			if cancel, ok := cancels.Load(req.ID); ok {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		ctx, cancel := context.WithCancel(life)
		cancels.Store(req.ID, cancel)
		calls.Go(func() {
			line := answer(ctx, req)
			cancels.Delete(req.ID)
			cancel()
			output.Lock()
			defer output.Unlock()
			if life.Err() == nil { // writing to a dead parent would cut the other calls short
				fmt.Printf("%s%s\n", replyMark, line)
			}
		})
	}
	end()
	time.AfterFunc(5*time.Second, func() { os.Exit(1) }) // the calls get this long to clean up
	calls.Wait()
	os.Exit(0)
}

func answer(ctx context.Context, req request) []byte {
	out, err := ops[req.Op](ctx, req.In)
	return mustMarshal(reply{ID: req.ID, Out: mustMarshal(out), Err: toRemote(err)})
}

func mustMarshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // an Op with a type that JSON cannot carry
	}
	return data
}

// Exit ends the child in good order, but with nothing closed.
var Exit = Define("exit", func(context.Context, None) (None, error) {
	os.Exit(0)
	return None{}, nil
})

// Panic ends the child with a panic.
var Panic = Define("panic", func(context.Context, None) (None, error) { panic("asked to panic") })

// Goroutines returns the child's stacks, by goroutine.
var Goroutines = Define("goroutines", func(context.Context, None) (map[string]string, error) {
	var dump []byte
	for size := 16 << 10; len(dump) == cap(dump); size *= 4 {
		dump = make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
	}
	stacks := make(map[string]string)
	for _, stack := range strings.Split(string(dump), "\n\n")[1:] { // the first is this one
		id, _, _ := strings.Cut(stack, " [")
		stacks[id] = stack
	}
	return stacks, nil
})

// ping also starts the runtime's poller, whose descriptors would otherwise look
// like a leak of the first code to need it.
var ping = Define("ping", func(context.Context, None) (None, error) {
	r, w, err := os.Pipe()
	if err == nil {
		_, _ = r.Close(), w.Close()
	}
	return None{}, err
})
