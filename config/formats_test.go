package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

var goldenFiles = []string{"config.toml", "config-loose.toml"}

func TestFilesOfTheFirstReleaseReadTheSame(t *testing.T) {
	t.Setenv("HANDOFF_STRATEGY", "")
	for _, name := range goldenFiles {
		path := testenv.Golden(t, name)
		got, err := config.Load(path)
		testenv.OK(t, err)
		testenv.OK(t, registry.Check(got))
		same(t, got, config.Config{
			Strategy: []string{"file_system", "file_descriptor"}, MaxMemory: 2 << 30, Lease: 90 * time.Second, Spin: config.NoSpin,
			AllowUIDs: []int{1000, 1001}, BaseDir: filepath.Join(filepath.Dir(path), "base"), File: path,
			Strategies: map[string]map[string]any{"file_system": {"dir": "segments"}, "file_descriptor": {"socket_dir": "/run/handoff"}},
			Plugins:    map[string]map[string]any{"quota": {"command": []any{"./quota", "-v"}}},
		})
	}
}

// Whatever is accepted must survive the trip to a child process.
func FuzzParse(f *testing.F) {
	for _, name := range goldenFiles {
		data, err := os.ReadFile(testenv.Golden(f, name))
		testenv.OK(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := config.Parse(data)
		if err != nil {
			testenv.Want(t, err, strategy.ErrInvalid)
			return
		} else if err := registry.Check(first); err != nil {
			testenv.Want(t, err, strategy.ErrInvalid)
			return
		}
		text, err := first.MarshalTOML()
		testenv.OK(t, err)
		again, err := parse(t, string(text)).MarshalTOML()
		testenv.OK(t, err)
		same(t, string(again), string(text))
	})
}
