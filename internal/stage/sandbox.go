package stage

import (
	"context"
	"os"

	"github.com/handoff/handoff/internal/actor"
)

// Hardships are made inside players and their namespaces, never on the host.

// Stranger is the ID of the second user, by convention nobody.
const Stranger = 65534

// A Volume is a private tmpfs.
type Volume struct {
	Dirs     []string // each gets its own
	Size     int
	ReadOnly bool
}

// Mount covers the scratch directory and /dev/shm with an empty volume. p must
// have been started with OwnMounts.
func (p *Player) Mount(size int, readOnly bool) {
	_, err := Try(p, mountOp, Volume{[]string{p.stage.Dir, "/dev/shm"}, size, readOnly})
	p.stage.Need("to mount a tmpfs", err)
}

var mountOp = actor.Define("mount", func(_ context.Context, v Volume) (actor.None, error) {
	return actor.None{}, mount(v)
})

// LeaveDescriptors has p use up all descriptors but the given number.
func (p *Player) LeaveDescriptors(free int) {
	_, err := Try(p, starveOp, free)
	p.stage.Need("a limit on descriptors", err)
}

// FreeDescriptors undoes LeaveDescriptors.
func (p *Player) FreeDescriptors() { p.LeaveDescriptors(descriptorLimit) }

const descriptorLimit = 64

var hoard []*os.File

var starveOp = actor.Define("using up descriptors", func(_ context.Context, free int) (actor.None, error) {
	if err := LimitDescriptors(descriptorLimit); err != nil {
		return actor.None{}, err
	}
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		hoard = append(hoard, f)
	}
	for ; free > 0 && len(hoard) > 0; free-- {
		_ = hoard[0].Close()
		hoard = hoard[1:]
	}
	return actor.None{}, nil
})
