// Package plugins lets the registry start strategy plugins without linking the
// code that does so, and with it gRPC, into every program.
package plugins

import (
	"time"

	"github.com/handoff/handoff/strategy"
)

// A Spec describes one [plugins.NAME] table.
type Spec struct {
	Name      string
	Command   []string
	Lease     time.Duration
	AllowUIDs []int
}

// Open is nil unless a package that starts plugins has set it, in its init.
var Open func(Spec) (strategy.Strategy, error)
