package filesystem

import (
	"github.com/handoff/handoff/internal/section"
	"github.com/handoff/handoff/strategy"
)

func open(opts Options) (strategy.Strategy, error) { return section.OpenNamed(opts.Lease) }
