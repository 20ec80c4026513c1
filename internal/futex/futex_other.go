//go:build !linux

package futex

import (
	"sync/atomic"
	"time"
)

// Supported reports whether Wait and Wake do anything.
const Supported = false

// Wait returns at once.
func Wait(*atomic.Uint64, uint64, time.Duration) bool { return false }

// Wake has nobody to wake.
func Wake(*atomic.Uint64) {}
