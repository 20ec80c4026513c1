package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/handoff/handoff/internal/spelling"
)

var (
	platformKeys = []string{"strategy", "max_memory", "lease", "spin", "allow_uids", "base_dir", "strategies", "plugins"}
	topKeys      = append(slices.Clip(platformKeys), "platform")

	systems = []string{
		"linux", "windows", "darwin", "freebsd", "netbsd", "openbsd", "dragonfly",
		"solaris", "illumos", "aix", "android", "ios", "js", "wasip1", "plan9", "zos",
	}
)

// parse returns what data says for goos, without defaults.
func parse(data []byte, goos string) (Config, error) {
	top, err := decodeTOML(data)
	if err != nil {
		return Config{}, err
	}
	if top, err = spelling.Rekey("key", top, topKeys); err != nil {
		return Config{}, err
	}
	var c Config
	if err := c.apply(top); err != nil {
		return Config{}, err
	}
	platforms, err := tables(top["platform"], spellSystem)
	if err != nil {
		return Config{}, fmt.Errorf("platform: %w", err)
	}
	for _, system := range slices.Sorted(maps.Keys(platforms)) {
		// Other platforms' tables are checked too, so that a mistake shows on
		// the machine where it was made.
		target := new(Config)
		if system == goos {
			target = &c
		}
		table, err := spelling.Rekey("key", platforms[system], platformKeys)
		if err == nil {
			err = target.apply(table)
		}
		if err != nil {
			return Config{}, fmt.Errorf("[platform.%s]: %w", system, err)
		}
	}
	return c, nil
}

func spellSystem(name string) (string, error) {
	if slices.Contains([]string{"macos", "mac", "osx", "macosx"}, spelling.Fold(name)) {
		return "", fmt.Errorf(`unknown platform %q: did you mean "darwin"?`, name)
	}
	return spelling.Match("platform", name, systems)
}

// apply overrides c with the keys that table has.
func (c *Config) apply(table map[string]any) error {
	for _, key := range platformKeys {
		value, ok := table[key]
		if !ok {
			continue
		}
		var err error
		switch key {
		case "strategy":
			c.Strategy, err = strategyValue(value)
		case "max_memory":
			c.MaxMemory, err = sizeValue(value)
		case "lease":
			if c.Lease, err = durationValue(value); err == nil && c.Lease == 0 {
				err = fmt.Errorf("0 is less than the minimum of %v", minLease)
			}
		case "spin":
			if c.Spin, err = durationValue(value); c.Spin == 0 {
				c.Spin = NoSpin
			}
		case "allow_uids":
			c.AllowUIDs, err = uidsValue(value)
		case "base_dir":
			if c.BaseDir, ok = value.(string); !ok {
				err = wrongType(value, "a path in quotes")
			}
		case "strategies":
			c.Strategies, err = merge(c.Strategies, value)
		case "plugins":
			c.Plugins, err = merge(c.Plugins, value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return c.check()
}

// merge lays the named tables in value over those in base, key by key.
func merge(base map[string]map[string]any, value any) (map[string]map[string]any, error) {
	over, err := tables(value, func(name string) (string, error) { return spellLike(base, spelling.Strategy(name)), nil })
	if err != nil || len(over) == 0 {
		return base, err
	}
	for name, under := range base {
		merged := maps.Clone(under)
		for key, value := range over[name] {
			merged[spellLike(under, key)] = value
		}
		over[name] = merged
	}
	return over, nil
}

// spellLike returns name as table spells it, if table has it.
func spellLike[V any](table map[string]V, name string) string {
	for key := range table {
		if spelling.Fold(key) == spelling.Fold(name) {
			return key
		}
	}
	return name
}

// maxEntries keeps the matching of names, which is quadratic, quick.
const maxEntries = 100

var errTooManyEntries = errors.New("a table has more than 100 entries")

// tables reads a table of tables, such as [platform.*]. value may be nil.
func tables(value any, spell func(string) (string, error)) (map[string]map[string]any, error) {
	outer, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, wrongType(value, "tables, each with a name after a dot")
	}
	named := make(map[string]map[string]any, len(outer))
	for name, inner := range outer {
		if named[name], ok = inner.(map[string]any); !ok {
			return nil, fmt.Errorf("%.80q: %w", name, wrongType(inner, "a table"))
		}
		if max(len(outer), len(named[name])) > maxEntries {
			return nil, errTooManyEntries
		}
	}
	return spelling.Respell(named, spell)
}
