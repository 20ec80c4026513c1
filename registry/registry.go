// Package registry opens the strategy that a configuration chooses.
//
// The built-in strategies are always registered. A package that provides
// another calls [Register] from its init function.
package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/plugins"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/strategy"
)

// A Factory opens an instance of a strategy. If it fails, the next strategy in
// the configuration's list is tried, unless the error matches
// [strategy.ErrInvalid] and so reports a mistake in the configuration.
type Factory func(Settings) (strategy.Strategy, error)

var (
	mu        sync.RWMutex
	factories = make(map[string]Factory)
)

// Register makes a strategy available under name. Names ignore letter case, '-'
// and '_'. Register panics if open is nil or the name is empty or taken.
func Register(name string, open Factory) {
	mu.Lock()
	defer mu.Unlock()
	name = spelling.Strategy(name)
	taken := append(slices.Collect(maps.Keys(factories)), "auto", "")
	if _, err := spelling.Match("strategy", name, taken); err == nil || open == nil {
		panic(fmt.Sprintf("registry: cannot register %q: the factory is nil, or the name is empty or taken", name))
	}
	factories[name] = open
}

// Names returns the sorted names of the registered strategies, including those
// that cannot run on this OS.
func Names() []string {
	mu.RLock()
	defer mu.RUnlock()
	return slices.Sorted(maps.Keys(factories))
}

// Open opens the first strategy in cfg's list that works here. A mistake in cfg
// is an error matching [strategy.ErrInvalid].
func Open(cfg config.Config) (strategy.Strategy, error) {
	candidates, err := resolve(cfg)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, c := range candidates {
		s, err := c.open(c.settings)
		if err == nil {
			return s, nil
		}
		if errors.Is(err, strategy.ErrInvalid) {
			return nil, err
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// Check reports the mistakes in cfg that show without opening anything: unknown
// names, and unknown keys in the tables of built-in strategies and plugins.
func Check(cfg config.Config) error {
	_, err := resolve(cfg)
	return err
}

type candidate struct {
	open     Factory
	settings Settings
}

func resolve(cfg config.Config) ([]candidate, error) {
	cfg, err := cfg.Resolve()
	if err != nil {
		return nil, err
	}
	known, err := available(cfg)
	if err != nil {
		return nil, err
	}
	var candidates []candidate
	for _, name := range cfg.Strategy {
		name, err := spelling.Match("strategy", name, slices.Sorted(maps.Keys(known)))
		if err != nil {
			return nil, mistake(cfg.File, "strategy", err)
		}
		candidates = append(candidates, known[name])
	}
	return candidates, nil
}

// available returns every strategy that cfg could name, with its table checked
// as far as possible. A mistake then shows even while another one is chosen.
func available(cfg config.Config) (map[string]candidate, error) {
	mu.RLock()
	registered := maps.Clone(factories)
	mu.RUnlock()
	names := slices.Sorted(maps.Keys(registered))
	tables, err := spelling.Respell(cfg.Strategies, func(name string) (string, error) {
		return spelling.Match("strategy", spelling.Strategy(name), names)
	})
	if err != nil {
		return nil, mistake(cfg.File, "strategies", err)
	}
	known := make(map[string]candidate)
	for name, open := range registered {
		known[name] = candidate{open, newSettings(cfg, "strategies."+name, tables[name])}
	}
	if err := errors.Join(
		known[spelling.FileDescriptor].settings.Decode(new(fileDescriptorTable)),
		known[spelling.FileSystem].settings.Decode(new(fileSystemTable)),
		known[spelling.WinMapping].settings.Decode(new(struct{})),
	); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Plugins)) {
		settings := newSettings(cfg, "plugins."+name, cfg.Plugins[name])
		if _, err := spelling.Match("strategy", spelling.Strategy(name), append(names, "auto", "")); err == nil {
			return nil, settings.mistake(errors.New("the name is taken; choose another"))
		}
		open, err := pluginFactory(name, settings)
		if err != nil {
			return nil, err
		}
		known[name], names = candidate{open, settings}, append(names, name)
	}
	return known, nil
}

// pluginFactory returns the factory for a [plugins.NAME] table.
func pluginFactory(name string, s Settings) (Factory, error) {
	var table struct{ Command []string }
	if err := s.Decode(&table); err != nil {
		return nil, err
	}
	if len(table.Command) == 0 || table.Command[0] == "" {
		return nil, s.mistake(errors.New(`command is missing; write command = ["./program", "argument"]`))
	}
	if strings.ContainsAny(table.Command[0], `/\`) { // a bare name is looked up in PATH
		table.Command[0] = s.Path(table.Command[0])
	}
	return func(s Settings) (strategy.Strategy, error) {
		if plugins.Open == nil {
			return nil, fault.New(errors.ErrUnsupported, "%s: open: this program was built without strategy plugins; it must import strategies/external", name)
		}
		return plugins.Open(plugins.Spec{Name: name, Command: table.Command, Lease: s.Lease, AllowUIDs: s.AllowUIDs})
	}, nil
}

func mistake(file, where string, err error) error {
	return fault.Invalid("%s: %s: %w", strings.TrimSpace("config "+file), where, err)
}
