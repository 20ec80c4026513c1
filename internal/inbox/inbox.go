// Package inbox is where an instance receives the references that others
// export to it.
//
// An exporter connects and offers a reference. The receiver takes it, files it
// under a random ticket and replies with the ticket. Because the receiver does
// the taking, it knows all that it holds whenever the exporter dies, and its
// own failures go back to the exporter as errors.
package inbox

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/lease"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

// A Reference is a kernel reference to shared memory, checked and ready to map.
type Reference interface {
	instance.Ref
	Map(size int, access strategy.Access) ([]byte, error)
}

// A Taker reads an offer from conn, takes the reference in it, and checks that
// against the real object.
type Taker[R Reference] func(conn *os.File) (Offer, R, error)

// Options describe an inbox.
type Options struct {
	Address  strategy.Address // a handle is this, a colon and a ticket
	Endpoint string
	Guests   []int
	Lease    time.Duration
}

// A Box holds the references that have arrived and not been imported.
type Box[R Reference] struct {
	address   strategy.Address
	take      Taker[R]
	server    *localsock.Server
	stopLease func()

	mu      sync.Mutex
	parcels map[string]parcel[R] // by ticket
}

type parcel[R Reference] struct {
	Offer
	ref R
}

// Open starts to receive.
func Open[R Reference](opts Options, take Taker[R]) (*Box[R], error) {
	b := &Box[R]{address: opts.Address, take: take, parcels: make(map[string]parcel[R])}
	server, err := localsock.Serve(opts.Endpoint, opts.Guests, b.receive)
	if err != nil {
		return nil, err
	}
	b.server, b.stopLease = server, lease.Watch(opts.Lease, b.tickets, b.discard)
	return b, nil
}

// Address returns the address that the box was opened with.
func (b *Box[R]) Address() strategy.Address { return b.address }

func (b *Box[R]) receive(ctx context.Context, conn *os.File, denied error) {
	defer conn.Close()
	defer localsock.Interrupt(ctx, conn)()
	if denied != nil {
		_ = reply(conn, "", denied)
		return
	}
	offer, ref, err := b.take(conn)
	if err != nil {
		_ = reply(conn, "", err)
		return
	}
	ticket := token.New()
	b.file(ticket, parcel[R]{offer, ref})
	if reply(conn, ticket, nil) != nil {
		b.discard(ticket) // the exporter gave up or died, so nobody has the handle
	}
}

// Import claims and maps what h names.
func (b *Box[R]) Import(_ context.Context, h strategy.Handle) (instance.Memory[R], error) {
	ticket, ours := strings.CutPrefix(string(h), string(b.address)+":")
	if !ours || !token.Valid(ticket) {
		return instance.Memory[R]{}, instance.ForeignHandle(h)
	}
	p, ok := b.claim(ticket)
	if !ok {
		return instance.Memory[R]{}, fault.New(strategy.ErrGone, "the handle was imported already, or its lease ran out")
	}
	mem, err := p.ref.Map(p.Size, p.Access)
	if err != nil {
		b.file(ticket, p) // the caller may make room and try again
		return instance.Memory[R]{}, err
	}
	return instance.Memory[R]{Bytes: mem, Access: p.Access, Ref: p.ref}, nil
}

// Close stops receiving, and drops what was never imported.
func (b *Box[R]) Close() error {
	err := b.server.Close()
	b.stopLease()
	for _, ticket := range b.tickets() {
		b.discard(ticket)
	}
	return err
}

func (b *Box[R]) file(ticket string, p parcel[R]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parcels[ticket] = p
}

func (b *Box[R]) claim(ticket string) (parcel[R], bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p, ok := b.parcels[ticket]
	delete(b.parcels, ticket)
	return p, ok
}

func (b *Box[R]) discard(ticket string) {
	if p, ok := b.claim(ticket); ok {
		_ = p.ref.Close()
	}
}

func (b *Box[R]) tickets() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.parcels))
}
