// Package doctor finds what will get in handoff's way on this machine.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/sysmem"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// The statuses of a Check.
const (
	OK          = "ok"
	Unavailable = "unavailable" // not meant to work here
	Warning     = "warning"
	Problem     = "problem" // the configuration cannot work
)

// A Check is one element of what "handoff doctor --json" prints.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func warnIf(trouble bool, name, detail, remedy string) Check {
	if trouble {
		return Check{name, Warning, detail, remedy}
	}
	return Check{Name: name, Status: OK, Detail: detail}
}

// Examine checks cfg, which must be resolved, and the machine.
func Examine(ctx context.Context, cfg config.Config) []Check {
	checks := strategies(ctx, cfg)
	for _, b := range sysmem.Bounds() {
		detail := fmt.Sprintf("%s, of which %s is free; max_memory is %s", units.Size(b.Total), units.Size(max(b.Free, 0)), units.Size(cfg.MaxMemory))
		checks = append(checks, warnIf(b.Free < cfg.MaxMemory, "memory of "+b.Name, detail, "lower max_memory; "+b.Remedy))
	}
	return append(checks, systemChecks(cfg)...)
}

func strategies(ctx context.Context, cfg config.Config) (checks []Check) {
	works := make(map[string]bool)
	for _, name := range append(registry.Names(), slices.Sorted(maps.Keys(cfg.Plugins))...) {
		c := Check{Name: "strategy " + name, Status: OK, Detail: "shares memory"}
		switch err := try(ctx, cfg, name); {
		case errors.Is(err, errors.ErrUnsupported):
			c.Status, c.Detail = Unavailable, err.Error()
		case err != nil:
			c.Status, c.Detail = Warning, err.Error() // which has the remedy
		default:
			works[spelling.Fold(name)] = true
		}
		checks = append(checks, c)
	}
	c := Check{"configuration", Problem, fmt.Sprintf("none of %q works", cfg.Strategy), "mend one of those, or set strategy to one that works"}
	if i := slices.IndexFunc(cfg.Strategy, func(name string) bool { return works[spelling.Fold(name)] }); i >= 0 {
		c = Check{Name: c.Name, Status: OK, Detail: "uses " + cfg.Strategy[i]}
	}
	return append(checks, c)
}

// try passes a byte through the strategy.
func try(ctx context.Context, cfg config.Config, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cfg.Strategy = []string{name}
	s, err := registry.Open(cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	created, err := s.Create(ctx, 1, strategy.ReadOnly)
	if err != nil {
		return err
	}
	defer s.Release(created) //nolint:errcheck // the conformance suite looks closer
	h, err := s.Export(ctx, created, s.Address())
	if err != nil {
		return err
	}
	imported, err := s.Import(ctx, h)
	if err != nil {
		return err
	}
	if created.Bytes()[0] = 1; imported.Bytes()[0] != 1 {
		err = errors.New("an imported segment is not the one that was exported")
	}
	return errors.Join(err, s.Release(imported))
}
