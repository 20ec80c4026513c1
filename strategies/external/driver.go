package external

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/rpc"
	"net/rpc/jsonrpc"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/lease"
	"github.com/handoff/handoff/internal/plugins"
	"github.com/handoff/handoff/strategy"
)

// releaseTime bounds how long Release waits for a plugin that is stopped.
const releaseTime = time.Second

// A driver is the host's end.
type driver struct {
	process   *process
	client    *rpc.Client
	address   strategy.Address
	objects   objectReader
	lastCall  atomic.Uint64
	stopLease func()

	// An import that the plugin has made cannot be undone. If the caller has
	// given up or cannot map it, it is parked for a lease, for the next try.
	mu     sync.Mutex
	parked map[string]*acquisition // by handle
}

type memory = instance.Memory[remote]

// A remote is a segment that the plugin holds.
type remote struct {
	driver *driver
	number uint64
}

func (r remote) Close() error {
	select {
	case <-r.driver.start("Release", request{Segment: r.number}).done:
	case <-time.After(releaseTime):
	}
	return nil // a plugin that has gone holds nothing
}

func (remote) Dup() (uintptr, error) {
	return 0, fault.New(errors.ErrUnsupported, "a plugin cannot serve the strategy of another plugin")
}

func open(spec plugins.Spec) (strategy.Strategy, error) {
	p, err := startProcess(spec.Command)
	if err != nil {
		return nil, fmt.Errorf("%s: open: start the plugin %q: %w", spec.Name, spec.Command, err)
	}
	d := &driver{process: p, client: jsonrpc.NewClient(p.calls), parked: make(map[string]*acquisition)}
	d.objects = objectReader{conn: p.objects, arrived: make(map[uint64]object)}
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	opened := d.start("Open", request{Lease: spec.Lease, AllowUIDs: spec.AllowUIDs})
	if err := d.wait(ctx, opened); err != nil {
		p.stop(exitTime)
		return nil, fmt.Errorf("%s: open: the plugin %q: %w", spec.Name, spec.Command, err)
	}
	d.address, d.stopLease = opened.reply.Address, lease.Watch(spec.Lease, d.parkedHandles, d.unpark)
	go func() {
		for d.client.Call("Strategy.Pulse", request{}, new(reply)) == nil { //nolint:revive // each call is the proof
		}
	}()
	return instance.New(spec.Name, d), nil
}

// A call goes on until the plugin answers or dies, even if nobody waits.
type call struct {
	number uint64
	sent   chan struct{}
	done   chan struct{}
	reply  reply
	err    error
}

func (d *driver) start(method string, in request) *call {
	c := &call{number: d.lastCall.Add(1), sent: make(chan struct{}), done: make(chan struct{})}
	in.Call = c.number
	go func() {
		defer close(c.done)
		pending := d.client.Go("Strategy."+method, in, &c.reply, nil)
		close(c.sent)
		if err := (<-pending.Done).Error; err != nil {
			c.err = fault.New(strategy.ErrPeerGone, "the plugin %s has died (%v); open the strategy again", d.process.cmd.Path, err)
		} else {
			c.err = fault.Decode(c.reply.Status, c.reply.Text)
		}
	}()
	return c
}

func (d *driver) wait(ctx context.Context, c *call) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		go func() {
			<-c.sent
			d.client.Go("Strategy.Cancel", request{Segment: c.number}, new(reply), nil)
		}()
		return ctx.Err()
	}
}

func (d *driver) Address() strategy.Address { return d.address }

func (d *driver) Create(ctx context.Context, size int, access strategy.Access) (memory, error) {
	a := d.acquire("Create", request{Size: size, Access: access})
	err := d.wait(ctx, a.call)
	var m memory
	if err == nil {
		m, err = a.mapAs(strategy.ReadWrite)
	}
	if err != nil {
		go a.discard()
	}
	return m, err
}

func (d *driver) Export(ctx context.Context, m memory, to strategy.Address) (strategy.Handle, error) {
	c := d.start("Export", request{Segment: m.Ref.number, Address: to})
	if err := d.wait(ctx, c); err != nil {
		return "", err
	}
	return c.reply.Handle, nil
}

func (d *driver) Import(ctx context.Context, h strategy.Handle) (m memory, err error) {
	a := d.claim(string(h))
	if a == nil {
		a = d.acquire("Import", request{Handle: h})
	}
	select {
	case <-a.done:
		if a.err != nil {
			return m, a.err
		}
		m, err = a.mapAs(a.reply.Access)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if errors.Is(err, errObjectLost) {
		go a.discard()
	} else if err != nil {
		d.park(string(h), a)
	}
	return m, err
}

func (d *driver) park(h string, a *acquisition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.parked[h] != nil {
		go a.discard()
	} else {
		d.parked[h] = a
	}
}

func (d *driver) claim(h string) *acquisition {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.parked[h]
	delete(d.parked, h)
	return a
}

func (d *driver) unpark(h string) {
	if a := d.claim(h); a != nil {
		go a.discard()
	}
}

func (d *driver) parkedHandles() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.parked))
}

func (d *driver) Close() error {
	d.stopLease()
	d.process.stop(exitTime)
	for _, h := range d.parkedHandles() {
		d.claim(h).discard()
	}
	d.objects.discardAll()
	return nil
}
