//go:build darwin || freebsd

package fd

import "github.com/handoff/handoff/strategy"

func open(opts Options) (strategy.Strategy, error) { return openUnlinked(opts) }
