//go:build unix

package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/internal/spelling"
)

// eachDir visits the process directories in every place that cfg or the
// defaults could put one. It makes nothing.
func eachDir(cfg config.Config, visit func(base *procdir.Base, dir *os.File, dead bool) error) (err error) {
	parents := []string{Setting(cfg, spelling.FileSystem, "dir"), Setting(cfg, spelling.FileDescriptor, "socket_dir"), procdir.DefaultParent(), "/tmp"}
	var seen []fs.FileInfo
	for _, parent := range slices.DeleteFunc(parents, func(path string) bool { return path == "" }) {
		for _, guests := range []bool{false, true} {
			info, statErr := os.Lstat(filepath.Join(parent, procdir.BaseName(os.Geteuid(), guests)))
			if statErr != nil || slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			seen = append(seen, info)
			base, openErr := procdir.OpenBase(parent, guests)
			if err = errors.Join(err, openErr); openErr == nil {
				err = errors.Join(err, base.Each(func(dir *os.File, dead bool) error { return visit(base, dir, dead) }), base.Close())
			}
		}
	}
	return err
}

// filesIn returns the sizes of the segments in dir, by their IDs.
func filesIn(dir *os.File) map[string]int64 {
	sizes := make(map[string]int64)
	entries, _ := os.ReadDir(dir.Name()) // one that has just gone holds nothing
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			sizes[idOf(info)] = info.Size()
		}
	}
	return sizes
}

func idOf(info fs.FileInfo) string {
	st := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", st.Dev, st.Ino)
}

func leftover(dir *os.File) Leftover {
	l := Leftover{Path: dir.Name()}
	for _, size := range filesIn(dir) {
		l.Bytes += size
	}
	return l
}

// Collect removes the directories of dead instances, unless dryRun, and returns
// them.
func Collect(cfg config.Config, dryRun bool) ([]Leftover, error) {
	removed := []Leftover{}
	err := eachDir(cfg, func(base *procdir.Base, dir *os.File, dead bool) (err error) {
		if !dead {
			return nil
		}
		l := leftover(dir)
		if !dryRun {
			err = base.Remove(dir)
		}
		if err == nil {
			removed = append(removed, l)
		}
		return err
	})
	return removed, err
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
