package winmapping

import (
	"time"

	"github.com/handoff/handoff/internal/section"
	"github.com/handoff/handoff/strategy"
)

func open(lease time.Duration) (strategy.Strategy, error) { return section.OpenUnnamed(lease) }
