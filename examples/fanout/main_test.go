package main

import (
	"context"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) {
	actor.ServeIfChild()
	testenv.MainOr(m, main)
}

func TestItRunsToTheEnd(t *testing.T) {
	testenv.Mentions(t, testenv.RunMain(t, "-frames", "40"), "produced 40 frames", `"SlabBytes"`)
}

var join = actor.Define("join", func(ctx context.Context, name string) (actor.None, error) {
	conn, err := must(handoff.Open(config.Config{})).Dial(ctx, name)
	if err == nil {
		err = conn.Send(ctx, []byte("stopped"))
	}
	return actor.None{}, err
})

func TestAStoppedConsumerHoldsUpNobody(t *testing.T) {
	ctx, cancel := context.WithCancel(testenv.Context(t))
	defer cancel()
	node, name := must(handoff.Open(config.Config{MaxMemory: (maxLent + 2) << 20})), testenv.Name()
	defer node.Close()
	listener, consumer := must(node.Listen(name)), must(actor.Start(ctx))
	defer consumer.Kill()
	must(join.Call(ctx, consumer, name))
	o := &outlet{conn: must(listener.Accept(ctx)), next: make(chan handoff.Buffer, 1), gone: make(chan struct{})}
	testenv.OK(t, probe.Stop(ctx, consumer.PID()))
	go o.pour(ctx)
	for range 1000 {
		frame, err := node.Alloc(ctx, 1<<20)
		if testenv.OK(t, err); !o.offer(frame) {
			t.Fatal("a stopped consumer counts as gone")
		}
		frame.Release()
	}
}
