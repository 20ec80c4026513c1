// Package inventory finds this user's shared memory, by asking the OS.
package inventory

import (
	"path/filepath"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/spelling"
)

// A Listing is what "handoff ls --json" prints.
type Listing struct {
	Segments []Segment  `json:"segments"`
	Stale    []Leftover `json:"stale"`
}

// A Segment is memory that something alive holds.
type Segment struct {
	ID      string   `json:"id"`   // device and inode
	Kind    string   `json:"kind"` // "memfd" or "file"
	Bytes   int64    `json:"bytes"`
	Holders []Holder `json:"holders"` // those that can be seen from here
}

// A Holder is a process.
type Holder struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// A Leftover is the directory of an instance that is provably dead.
type Leftover struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"` // of its files, which live instances may share
}

// Setting returns a path from the table of a built-in strategy, or "".
func Setting(cfg config.Config, strategy, key string) string {
	for spelled, value := range cfg.Strategies[strategy] {
		if path, _ := value.(string); path != "" && spelling.Fold(spelled) == spelling.Fold(key) {
			if filepath.IsAbs(path) {
				return path
			}
			return filepath.Join(cfg.BaseDir, path)
		}
	}
	return ""
}
