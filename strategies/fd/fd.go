// Package fd is the file_descriptor strategy, the default on Unix.
//
// A reference to a segment is a file descriptor, and Export passes a copy to
// the receiver with SCM_RIGHTS. On Linux the file is a sealed memfd: it has no
// name, needs no /dev/shm, and no process can shrink it or write to a read-only
// one. Elsewhere it is an unlinked temporary file.
//
// Each segment that is held or waits to be imported costs one descriptor.
package fd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/strategy"
)

// Options configure an instance. The zero value gives the defaults.
type Options struct {
	// Lease is how long a handle waits to be imported. The default is a minute.
	Lease time.Duration

	// AllowUIDs names the other users with whom segments may be exchanged.
	AllowUIDs []int

	// SocketDir is a directory in which the instance listens. Processes in
	// separate network namespaces meet by sharing it. The default is an
	// abstract socket on Linux, and /tmp elsewhere.
	SocketDir string
}

// Open returns a new instance. On Windows it returns an error matching
// [errors.ErrUnsupported].
func Open(opts Options) (strategy.Strategy, error) {
	opts.Lease = cmp.Or(max(opts.Lease, 0), instance.DefaultLease)
	opts.AllowUIDs = slices.Clone(opts.AllowUIDs)
	s, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("%s: open: %w", spelling.FileDescriptor, err)
	}
	return s, nil
}
