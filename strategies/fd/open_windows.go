package fd

import (
	"errors"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/strategy"
)

func open(Options) (strategy.Strategy, error) {
	return nil, fault.New(errors.ErrUnsupported, `Windows cannot pass file descriptors; set strategy = "auto"`)
}
