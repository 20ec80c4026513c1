// Package tree removes the scratch directories of checks and tests.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Remove is os.RemoveAll, but it also works under Wine and on a directory that
// a test has made read-only.
func Remove(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.Chmod(path, 0o700)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			_ = Remove(filepath.Join(path, entry.Name())) // a failure shows below
		}
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
