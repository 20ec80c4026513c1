// Package handoff lets processes on one host hand each other memory without
// copying it. No crash leaks that memory, corrupts it or hangs a survivor.
//
// A [Node] allocates Buffers in shared memory and connects to other Nodes. A
// message carries only where its Buffers are, so its cost does not depend on
// their size:
//
//	buf, err := node.Alloc(ctx, size)
//	...
//	fill(buf.Bytes())
//	err = conn.Send(ctx, nil, buf)
//	buf.Release()
//
// # Ownership
//
// Whoever gets a [Buffer] from Alloc, Recv or Retain releases it. Send does not
// consume a Buffer, so it can go to many peers, and a received one can be
// forwarded. Fill a Buffer first: after a Send it is read-only by contract, and
// receivers map it read-only. While it is held it never changes and never
// faults, whatever happens to any process or connection.
//
// # Trust
//
// Only processes of the same user can connect, unless allow_uids names others.
// A Node is a trust domain: a peer can read every slab that it was sent a part
// of. Peers that must not see each other's data need separate Nodes.
//
// All methods are safe for concurrent use, and Close and contexts interrupt any
// wait. docs/guarantees.md has the full rules.
package handoff

import "github.com/handoff/handoff/strategy"

// These are the errors of package strategy. Test for them with [errors.Is].
var (
	// ErrInvalid reports a malformed argument or configuration, a Buffer of
	// another Node, or a peer that broke the protocol.
	ErrInvalid = strategy.ErrInvalid

	// ErrGone reports shared memory that can no longer be reached by its name.
	ErrGone = strategy.ErrGone

	// ErrPeerGone reports that the other process has closed or died, or is not
	// there.
	ErrPeerGone = strategy.ErrPeerGone

	// ErrNoSpace reports that memory, disk, descriptors or a stated limit ran
	// out.
	ErrNoSpace = strategy.ErrNoSpace

	// ErrClosed reports the use of something closed or released.
	ErrClosed = strategy.ErrClosed
)
