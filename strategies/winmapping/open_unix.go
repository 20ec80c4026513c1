//go:build unix

package winmapping

import (
	"errors"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/strategy"
)

func open(time.Duration) (strategy.Strategy, error) {
	return nil, fault.New(errors.ErrUnsupported, `it runs only on Windows; set strategy = "auto"`)
}
