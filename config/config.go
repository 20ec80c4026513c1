// Package config holds handoff's settings, and reads and writes them as TOML.
//
// A [Config] can be built in code, and its zero value means the defaults. No
// file is read unless one is named, since a configuration can start a program.
// docs/configuration.md describes the file.
//
// An error about a configuration's content matches [strategy.ErrInvalid].
package config

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/sysmem"
)

// NoSpin is the Spin that never busy-waits. In a file it is written "0".
const NoSpin time.Duration = -1

const (
	defaultSpin = 50 * time.Microsecond
	minLease    = 10 * time.Millisecond
	maxUID      = math.MaxUint32 - 1
)

// Config is the configuration of a Node or a strategy. A zero field stands for
// its default.
type Config struct {
	// Strategy lists the strategies to try, in order. The default, like the
	// name "auto", is the platform's own.
	Strategy []string

	// MaxMemory is a Node's budget in bytes. The default is a quarter of the
	// machine's or cgroup's memory.
	MaxMemory int64

	// Lease is how long a handle waits to be imported. The default is a minute.
	Lease time.Duration

	// Spin is the longest busy-wait before sleeping, or NoSpin. The default is
	// 50 µs.
	Spin time.Duration

	// AllowUIDs names the other users who may connect and be connected to.
	AllowUIDs []int

	// Strategies and Plugins hold the [strategies.NAME] and [plugins.NAME]
	// tables. Their content is checked by package registry.
	Strategies map[string]map[string]any
	Plugins    map[string]map[string]any

	// BaseDir is what relative paths in those tables are relative to. Load sets
	// it to the file's directory. The default is the working directory.
	BaseDir string

	// File is where Load read the configuration, for use in errors.
	File string
}

// Default returns the configuration with every default filled in.
func Default() Config { return Config{}.withDefaults() }

// Resolve returns c with its defaults filled in, or an error if a value is out
// of range.
func (c Config) Resolve() (Config, error) {
	if err := c.check(); err != nil {
		return Config{}, invalid(c.File, err)
	}
	return c.withDefaults(), nil
}

func (c Config) check() error {
	if slices.ContainsFunc(c.Strategy, func(name string) bool { return spelling.Fold(name) == "" }) {
		return fmt.Errorf(`strategy: a name is empty in %q; "auto" is the default`, c.Strategy)
	}
	if c.MaxMemory < 0 {
		return fmt.Errorf("max_memory: %d is negative", c.MaxMemory)
	}
	if c.Lease != 0 && c.Lease < minLease {
		return fmt.Errorf("lease: %v is less than the minimum of %v", c.Lease, minLease)
	}
	for _, uid := range c.AllowUIDs {
		if uid < 0 || int64(uid) > maxUID {
			return fmt.Errorf("allow_uids: %d is not a user ID", uid)
		}
	}
	return nil
}

func (c Config) withDefaults() Config {
	names := c.Strategy
	if len(names) == 0 {
		names = []string{"auto"}
	}
	c.Strategy = nil
	for _, name := range names {
		if spelling.Fold(name) == "auto" {
			name = platformStrategy()
		}
		c.Strategy = append(c.Strategy, spelling.Strategy(name))
	}
	if c.MaxMemory == 0 {
		c.MaxMemory = max(sysmem.Limit()/4>>20, 1) << 20
	}
	c.Lease = cmp.Or(c.Lease, instance.DefaultLease)
	c.Spin = max(cmp.Or(c.Spin, defaultSpin), NoSpin)
	return c
}

func platformStrategy() string {
	if runtime.GOOS == "windows" {
		return spelling.WinMapping
	}
	return spelling.FileDescriptor
}

// Load reads the file at path. If path is "" it reads the file that
// $HANDOFF_CONFIG names, or takes the defaults. $HANDOFF_STRATEGY, a name or a
// comma-separated list, then overrides the strategy.
func Load(path string) (Config, error) {
	var c Config
	if path = cmp.Or(path, strings.TrimSpace(os.Getenv("HANDOFF_CONFIG"))); path != "" {
		var err error
		if c, err = read(path); err != nil {
			return Config{}, err
		}
	}
	if names := strings.TrimSpace(os.Getenv("HANDOFF_STRATEGY")); names != "" {
		c.Strategy = strings.Split(names, ",")
	}
	return c.Resolve()
}

func read(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return Config{}, fmt.Errorf("config: %w", err)
	}
	c, err := parse(data, runtime.GOOS)
	if err != nil {
		return Config{}, invalid(path, err)
	}
	c.File = path
	if !filepath.IsAbs(c.BaseDir) {
		c.BaseDir, err = filepath.Abs(filepath.Join(filepath.Dir(path), c.BaseDir))
	}
	return c, err
}

// Parse reads a configuration from the content of a file, of at most 1 MiB, and
// fills in the defaults. It reads no environment variable.
func Parse(data []byte) (Config, error) {
	c, err := parse(data, runtime.GOOS)
	if err != nil {
		return Config{}, invalid("", err)
	}
	return c.Resolve()
}

func invalid(file string, err error) error {
	return fault.Invalid("%s: %w", strings.TrimSpace("config "+file), err)
}
