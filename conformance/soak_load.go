package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/stage"
)

// This file runs in the producers and consumers of a soak.

type shift struct {
	Name string
	Seed uint64
}

// A tally counts messages, by the name of the other worker.
type tally struct {
	Sent, Received  map[string]int64
	Messages, Bytes int64 // verified
}

// A load is a worker's share of the soak.
type load struct {
	name    string
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	routes []*route
	tally  tally
	err    error // the first
}

// A route is a connection on which messages are numbered from 1.
type route struct {
	to   string
	conn *handoff.Conn
	mu   sync.Mutex
	sent int64
}

var own load

const metaFormat = "%s %d %d" // sender, number, seed of the payload

var (
	produceOp = actor.Define("starting to produce", func(_ context.Context, s shift) (actor.None, error) {
		own.begin(s.Name)
		own.work(func() error { return own.produce(rand.New(rand.NewPCG(s.Seed, 0))) })
		return actor.None{}, nil
	})
	consumeOp = actor.Define("starting to consume", func(_ context.Context, s shift) (actor.None, error) {
		own.begin(s.Name)
		listener, err := stage.OwnNode().Listen(s.Name)
		if err == nil {
			own.work(func() error { return own.accept(listener) })
		}
		return actor.None{}, err
	})
	routeOp = actor.Define("connecting", func(ctx context.Context, names []string) (actor.None, error) {
		return actor.None{}, own.connect(ctx, names)
	})
	tallyOp = actor.Define("the work so far", func(context.Context, actor.None) (tally, error) { return own.report() })

	knockOffOp = actor.Define("the work", func(context.Context, actor.None) (tally, error) {
		own.stop()
		own.running.Wait()
		return own.report()
	})
)

func (l *load) begin(name string) {
	l.name, l.tally = name, tally{Sent: make(map[string]int64), Received: make(map[string]int64)}
	l.ctx, l.stop = context.WithCancel(context.Background())
}

func (l *load) work(job func() error) {
	l.running.Go(func() {
		err := job()
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.err == nil && !errors.Is(err, context.Canceled) {
			l.err = err
		}
	})
}

func (l *load) report() (tally, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tally
	t.Sent, t.Received = maps.Clone(t.Sent), maps.Clone(t.Received)
	return t, l.err
}

func (l *load) currentRoutes() []*route {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.routes
}

// connect makes the routes be those named. The ones that go are to the dead.
func (l *load) connect(ctx context.Context, names []string) error {
	var routes []*route
	for _, r := range l.currentRoutes() {
		if i := slices.Index(names, r.to); i >= 0 {
			routes, names = append(routes, r), slices.Delete(names, i, i+1)
		} else {
			defer r.conn.Close()
		}
	}
	for _, name := range names {
		conn, err := stage.OwnNode().Dial(ctx, name)
		if err != nil {
			return err
		}
		routes = append(routes, &route{to: name, conn: conn})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routes = routes
	return nil
}

func (l *load) send(r *route, seed uint64, b handoff.Buffer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.conn.Send(l.ctx, fmt.Appendf(nil, metaFormat, l.name, r.sent+1, seed), b)
	if errors.Is(err, handoff.ErrPeerGone) || errors.Is(err, handoff.ErrClosed) {
		return nil // that consumer was killed
	} else if err != nil {
		return err
	}
	r.sent++
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Sent[r.to] = r.sent
	return nil
}

func (l *load) produce(random *rand.Rand) error {
	for {
		ctx, cancel := context.WithTimeout(l.ctx, time.Minute) // a stall is a failure
		b, err := stage.OwnNode().Alloc(ctx, 1+random.IntN(1<<(6+random.IntN(15))))
		cancel()
		if err != nil {
			return err
		}
		seed := random.Uint64()
		err = pattern.Fill(b.Bytes(), seed)
		for _, r := range l.currentRoutes() {
			if err == nil && random.IntN(2) == 0 {
				err = l.send(r, seed, b)
			}
		}
		if b.Release(); err != nil {
			return err
		}
	}
}

func (l *load) accept(listener *handoff.Listener) error {
	for {
		conn, err := listener.Accept(l.ctx)
		if err != nil {
			return err
		}
		l.work(func() error { return l.consume(conn) })
	}
}

// consume verifies each payload when it arrives. It keeps some for a while,
// also past the sender's death, and verifies those again.
func (l *load) consume(conn *handoff.Conn) (err error) {
	var (
		kept     handoff.Buffer
		keptSeed uint64
	)
	letGo := func() error {
		defer kept.Release()
		if err := pattern.Check(kept.Bytes(), keptSeed); err != nil {
			return fmt.Errorf("a held payload changed: %w", err)
		}
		return nil
	}
	defer func() { err = errors.Join(err, conn.Close(), letGo()) }()
	for expected := int64(1); ; expected++ {
		m, err := conn.Recv(l.ctx)
		if errors.Is(err, handoff.ErrPeerGone) || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		seed, err := l.verify(m, expected)
		if err == nil && seed%8 == 0 {
			err = letGo()
			kept, keptSeed = m.Buffers[0].Retain(), seed
		}
		for _, r := range l.currentRoutes() {
			if err == nil && seed%5 == 0 {
				err = l.send(r, seed, m.Buffers[0])
			}
		}
		if m.Release(); err != nil {
			return err
		}
	}
}

func (l *load) verify(m handoff.Message, expected int64) (seed uint64, err error) {
	var (
		from   string
		number int64
	)
	if _, err := fmt.Sscanf(string(m.Meta), metaFormat, &from, &number, &seed); err != nil || number != expected || len(m.Buffers) != 1 {
		return 0, fmt.Errorf("in place of message %d came %q, with %d buffers", expected, m.Meta, len(m.Buffers))
	}
	if err := pattern.Check(m.Buffers[0].Bytes(), seed); err != nil {
		return 0, fmt.Errorf("a payload arrived changed: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Received[from] = number
	l.tally.Messages++
	l.tally.Bytes += int64(len(m.Buffers[0].Bytes()))
	return seed, nil
}
