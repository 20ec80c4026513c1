//go:build unix

package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/procdir"
)

const memfdName = "/memfd:handoff (deleted)"

var fileName = regexp.MustCompile(`/handoff-\d+/[0-9a-f]{32}/(held|wait)-[0-9a-f]{32}-(\d+)( \(deleted\))?$`)

// A census is the segments found so far, by ID.
type census map[string]*Segment

func (c census) add(id, kind string, size int64, holders ...Holder) {
	if c[id] == nil {
		c[id] = &Segment{ID: id, Kind: kind, Bytes: size, Holders: []Holder{}}
	}
	for _, h := range holders {
		if !slices.Contains(c[id].Holders, h) {
			c[id].Holders = append(c[id].Holders, h)
		}
	}
}

// List returns the largest segments first. Without /proc it finds only files, and
// no holders.
func List(cfg config.Config) (Listing, error) {
	l, c := Listing{Segments: []Segment{}, Stale: []Leftover{}}, make(census)
	links := make(map[string]map[string]int64) // by the ID of a live directory
	err := eachDir(cfg, func(_ *procdir.Base, dir *os.File, dead bool) error {
		if dead {
			l.Stale = append(l.Stale, leftover(dir))
		} else if info, err := dir.Stat(); err == nil {
			links[idOf(info)] = filesIn(dir)
			for id, size := range links[idOf(info)] {
				c.add(id, "file", size)
			}
		}
		return nil
	})
	processes, _ := os.ReadDir("/proc")
	for _, entry := range processes {
		pid, notPID := strconv.Atoi(entry.Name())
		if info, err := entry.Info(); notPID == nil && err == nil && ownerOf(info) == os.Geteuid() {
			c.inspect(pid, links)
		}
	}
	for _, s := range slices.SortedFunc(maps.Values(c), func(a, b *Segment) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.ID, b.ID)) }) {
		l.Segments = append(l.Segments, *s)
	}
	return l, err
}

func (c census) inspect(pid int, links map[string]map[string]int64) {
	holdings, _ := probe.Inspect(pid) // it may have ended, or be closed to us
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	holder := Holder{pid, strings.TrimSuffix(string(name), "\n")}
	for _, d := range holdings.Descriptors {
		if d.Target != memfdName && !strings.HasPrefix(filepath.Base(filepath.Dir(d.Target)), "handoff-") {
			continue // and so no other program's file, which could be on a dead server, is touched
		}
		if info, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, d.Number)); err == nil && d.Target == memfdName {
			c.add(idOf(info), "memfd", info.Size(), holder)
		} else if err == nil {
			for id, size := range links[idOf(info)] { // its own directory, with what it has yet to import
				c.add(id, "file", size, holder)
			}
		}
	}
	for _, m := range holdings.Mappings {
		if m.Name == memfdName {
			c.add(m.Object, "memfd", m.Size, holder)
		} else if found := fileName.FindStringSubmatch(m.Name); found != nil {
			size, _ := strconv.ParseInt(found[2], 10, 64)
			c.add(m.Object, "file", size, holder)
		}
	}
}
