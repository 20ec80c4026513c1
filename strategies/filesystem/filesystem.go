// Package filesystem is the file_system strategy, which shares memory by name.
//
// On Unix a segment is a file, and a reference to it is a hard link in the
// holder's own directory. Export links into the receiver's directory. A segment
// costs no descriptor, and processes need share nothing but the directory.
//
// On Windows a segment is a named section, and a reference to it is a handle.
// Export has the receiver open the name, so the name cannot lapse on the way.
//
// It is the only built-in strategy that exports to [strategy.Anyone]. It guards
// against accidents, not against a process of the same user that truncates or
// rewrites a segment on purpose.
package filesystem

import (
	"cmp"
	"fmt"
	"time"

	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/strategy"
)

// Options configure an instance. The zero value gives the defaults.
type Options struct {
	// Lease is how long a handle waits to be imported. The default is a minute.
	Lease time.Duration

	// Dir holds the files, in a directory for each user. The default is
	// /dev/shm on Linux and /tmp on other Unixes. Windows ignores it.
	Dir string
}

// Open returns a new instance, and removes what dead ones have left behind.
func Open(opts Options) (strategy.Strategy, error) {
	opts.Lease = cmp.Or(max(opts.Lease, 0), instance.DefaultLease)
	s, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("%s: open: %w", spelling.FileSystem, err)
	}
	return s, nil
}
