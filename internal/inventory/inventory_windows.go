package inventory

import (
	"errors"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/fault"
)

// List is not supported here.
func List(config.Config) (Listing, error) {
	return Listing{}, fault.New(errors.ErrUnsupported, "segments cannot be listed on Windows; none is ever stale, since each ends with its last holder")
}

// Collect finds nothing, since Windows frees a section with its last holder.
func Collect(config.Config, bool) ([]Leftover, error) { return []Leftover{}, nil }
