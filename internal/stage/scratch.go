package stage

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/spelling"
)

// NewScratch makes an empty directory beside the files of cfg's first strategy,
// so that the suite meets the file system that programs will.
func NewScratch(cfg config.Config) (string, error) {
	const prefix = "hconf" // short, since a socket's path has 104 bytes in all
	for _, value := range dirSettings(cfg) {
		if value != "" {
			if !filepath.IsAbs(value) {
				value = filepath.Join(cfg.BaseDir, value)
			}
			dir, err := os.MkdirTemp(value, prefix)
			if err != nil {
				return "", err
			}
			return filepath.Abs(dir)
		}
	}
	parent := map[string]string{"linux": "/dev/shm", "darwin": "/tmp", "freebsd": "/tmp"}[runtime.GOOS]
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil && cfg.Strategy[0] != spelling.FileSystem { // no other depends on that directory
		return os.MkdirTemp("", prefix)
	}
	return dir, err
}

// dirSettings returns the keys of the first strategy's table that say where it
// makes names, with their values.
func dirSettings(cfg config.Config) map[string]string {
	settings := make(map[string]string)
	_, table := ownTable(cfg)
	for key, value := range table {
		if text, _ := value.(string); text != "" && (spelling.Fold(key) == "dir" || spelling.Fold(key) == spelling.Fold("socket_dir")) {
			settings[key] = text
		}
	}
	if len(settings) == 0 && runtime.GOOS != "windows" {
		if cfg.Strategy[0] == spelling.FileSystem {
			settings["dir"] = ""
		} else if cfg.Strategy[0] == spelling.FileDescriptor && runtime.GOOS != "linux" {
			settings["socket_dir"] = ""
		}
	}
	return settings
}

func ownTable(cfg config.Config) (name string, table map[string]any) {
	for name, table := range cfg.Strategies {
		if spelling.Fold(spelling.Strategy(name)) == spelling.Fold(cfg.Strategy[0]) {
			return name, table
		}
	}
	return cfg.Strategy[0], nil
}

// Confine returns cfg with its first strategy's directories set to dir.
func Confine(cfg config.Config, dir string) config.Config {
	settings := dirSettings(cfg)
	if len(settings) == 0 {
		return cfg
	}
	name, old := ownTable(cfg)
	table := make(map[string]any)
	for key, value := range old {
		if value != "" { // or a default could be set under two spellings
			table[key] = value
		}
	}
	for key := range settings {
		table[key] = dir
	}
	tables := make(map[string]map[string]any)
	maps.Copy(tables, cfg.Strategies)
	tables[name] = table
	cfg.Strategies = tables
	return cfg
}

// Names returns what is in the scratch directory, but for empty directories at
// its top, which rule S5 allows.
func (s *Stage) Names() (paths []string) {
	_ = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && path != s.Dir && (!entry.IsDir() || filepath.Dir(path) != s.Dir) {
			paths = append(paths, path)
		}
		return nil // a directory that has just gone is no obstacle
	})
	return paths
}
