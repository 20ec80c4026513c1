// Package winmapping is the win_mapping strategy, the default on Windows.
//
// A reference to a segment is a handle to an unnamed section backed by the
// paging file. Export has the receiver copy that handle into itself with
// DuplicateHandle, so no process ever holds a handle that it does not know of.
package winmapping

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
}

// Open returns a new instance. On any OS but Windows it returns an error
// matching [errors.ErrUnsupported].
func Open(opts Options) (strategy.Strategy, error) {
	s, err := open(cmp.Or(max(opts.Lease, 0), instance.DefaultLease))
	if err != nil {
		return nil, fmt.Errorf("%s: open: %w", spelling.WinMapping, err)
	}
	return s, nil
}
