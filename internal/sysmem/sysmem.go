// Package sysmem tells how much memory this process may use.
//
// Shared memory is charged page by page, and running out ends in the OOM killer
// rather than an error. So a request is weighed before any page is touched.
package sysmem

import (
	"math"
	"sync/atomic"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/strategy"
)

const (
	unknown = math.MaxInt64

	// margin is left free, so that the process can go on running.
	margin = 8 << 20

	// Asking the OS costs more than creating a small segment, so small
	// requests are weighed only each time they add up to this much.
	weighEvery = 1 << 20
)

// A Bound is one ceiling on this process's memory.
type Bound struct {
	Name   string // "the machine" or "the cgroup"
	Total  int64
	Free   int64 // including cache that the OS would give up
	Remedy string
}

var unweighed atomic.Int64

// Limit returns the memory of the machine or cgroup, whichever is less.
func Limit() int64 {
	limit := int64(unknown)
	for _, b := range Bounds() {
		limit = min(limit, b.Total)
	}
	if limit == unknown {
		return 4 << 30 // a modest machine
	}
	return limit
}

// Admit returns strategy.ErrNoSpace unless size more bytes fit.
func Admit(size int) error {
	if size < weighEvery && unweighed.Add(int64(size)) < weighEvery {
		return nil
	}
	unweighed.Store(0)
	for _, b := range Bounds() {
		pageTables := int64(size) / 256
		if int64(size) > b.Free-margin-pageTables {
			unweighed.Store(weighEvery) // room is short: weigh the next request too
			return fault.New(strategy.ErrNoSpace, "%s has %s of its %s free, too little for %s more; %s",
				b.Name, units.Size(max(b.Free, 0)), units.Size(b.Total), units.Size(size), b.Remedy)
		}
	}
	return nil
}
