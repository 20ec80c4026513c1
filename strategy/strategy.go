// Package strategy is the contract between handoff and the mechanisms that
// share memory between processes.
//
// The kernel holds every reference to a segment, and Export gives the receiver
// its own reference before it returns. A [Handle] is only the ticket with which
// the receiver claims that reference. No count lives in the shared memory, so a
// killed process leaks nothing, and memory cannot vanish while its handle
// travels.
//
// The rules S1 to S11 below bind every implementation. Most programs want the
// pooled messages of package handoff instead, and never call a Strategy.
package strategy

import (
	"context"
	"errors"
)

// A Strategy creates, exports, imports and releases shared memory.
//
// S5: When the last holder of a segment releases it or dies, in any order, the
// memory returns to the OS and no name, file, descriptor, handle, goroutine or
// helper process remains (an empty per-user directory may). If the clean-up is
// killed as well, the next instance opened in that directory removes the rest.
// What a live process holds is never removed, even if that process is stopped
// or in another PID namespace. Liveness is never judged by PID or heartbeat.
//
// S9: Only the same OS user gets in, checked by both ends, unless the strategy
// supports allow_uids and that names others. Programs that a holder starts
// inherit nothing. Names carry 128 random bits.
//
// S10: All methods are safe for concurrent use. No call outlasts its context by
// more than a chunk of page work, a context that has ended always fails the
// call, and a failed call leaves the instance usable. An error names the
// operation, the cause and, where there is one, the remedy.
//
// Later abilities arrive as optional interfaces, never as new methods.
type Strategy interface {
	// Name returns the name under which the strategy is configured.
	Name() string

	// Address returns where others export to. It is unique to this instance
	// and never reused.
	Address() Address

	// Create returns a new segment, which the caller must release.
	//
	// S1: The segment has exactly size zeroed, page-aligned bytes; 0 is valid
	// and so is more than 4 GiB. They are reserved, where the file system can.
	// Lack of space is ErrNoSpace here, not a later bus error, and a size that
	// the machine or cgroup has no room for is refused at once, without waking
	// the OOM killer.
	Create(ctx context.Context, size int, access Access) (Segment, error)

	// Export gives the instance at to a reference of its own to seg, and
	// returns the handle that claims it. The caller still holds seg.
	//
	// S2: Once Export has returned, the exporter may release, close or be
	// killed: Import still succeeds. Export may wait for the receiver's process
	// to run, but never for it to call anything.
	//
	// S4: A handle never imported is dropped when its receiver closes or dies,
	// or between one and two leases after it arrived. A pause of the receiver,
	// however long, does not use up the lease.
	//
	// S11: Name-based strategies also export to Anyone, and S2 to S4 then give
	// way: any process of this user may import that handle, any number of
	// times, while the exporter holds the segment. Other strategies answer
	// errors.ErrUnsupported.
	Export(ctx context.Context, seg Segment, to Address) (Handle, error)

	// Import claims and maps the segment that h names. The caller must
	// release it.
	//
	// S3: A handle imports once, in the instance it was addressed to, which may
	// be the exporter itself. Export again for each further receiver. An
	// imported segment can be exported onward, with the same access.
	//
	// S7: Importers of a ReadOnly segment get a mapping that faults on write.
	//
	// S8: Import checks the real object (kind, size, seals), whatever the
	// handle claims. No handle or address makes the strategy touch a path,
	// descriptor or OS handle outside its own.
	Import(ctx context.Context, h Handle) (Segment, error)

	// Release unmaps seg and gives up this reference to it.
	//
	// S6: Only Release unmaps. Close, a peer's death and the garbage collector
	// never do, and Release works after Close. A second Release is ErrClosed.
	Release(seg Segment) error

	// Close interrupts calls in progress, drops unclaimed handles and frees
	// everything but the segments still held. A second Close returns nil.
	Close() error
}

// A Segment is one reference to shared memory, mapped into this process.
type Segment interface {
	// Bytes returns the memory. The slice is valid until Release.
	Bytes() []byte

	// Access returns what importers may do.
	Access() Access
}

// A Backed segment can give out the OS object behind it, so that a strategy
// plugin can have its host map the memory. The built-in strategies' are Backed.
type Backed interface {
	Segment

	// Dup returns a new file descriptor, or on Windows a handle to a section,
	// which the caller must close and which child programs do not inherit. It
	// allows a writable mapping if the segment is ReadWrite, or was created here
	// and has not yet been exported.
	Dup() (uintptr, error)
}

// Access says what the importers of a segment may do. Its creator can always
// write.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota
	ReadWrite
)

// An Address names an instance of a strategy. It is printable ASCII without
// spaces, at most 1,024 bytes long, and may travel over any channel.
type Address string

// A Handle is the ticket for an exported segment. It has the form of an
// [Address].
type Handle string

// Anyone addresses every process of this user. See rule S11.
const Anyone Address = "*"

// Test for these errors with [errors.Is]. Strategies also return
// [errors.ErrUnsupported], [io/fs.ErrPermission] and their context's errors.
var (
	// ErrInvalid reports a malformed argument, or one that belongs to another
	// instance.
	ErrInvalid = errors.New("invalid argument")

	// ErrGone reports a handle that was claimed already, has expired, or names
	// nothing.
	ErrGone = errors.New("segment is gone")

	// ErrPeerGone reports that the other process has closed or died, or is not
	// there.
	ErrPeerGone = errors.New("peer is gone")

	// ErrNoSpace reports that memory, disk, descriptors or a stated limit ran
	// out.
	ErrNoSpace = errors.New("no space")

	// ErrClosed reports that this instance is closed, or this segment released.
	ErrClosed = errors.New("closed")
)
