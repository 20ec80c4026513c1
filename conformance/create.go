package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// The cases of S1.

var accesses = []strategy.Access{strategy.ReadOnly, strategy.ReadWrite}

func exactSizes(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	for _, size := range []int{0, 1, 4095, 4096, 4097, 65537, stage.Ample} {
		for _, access := range accesses {
			shareAll(exporter.Create(size, access), receiver)
		}
	}
}

// shareAll shows that seg is shared, not copied, up to its last byte.
func shareAll(seg stage.Segment, receiver *stage.Player) {
	imported := seg.Hand(receiver)
	seg.Write()
	imported.Verify()
	seg.Release()
	imported.Release()
}

func above4GiB(s *stage.Stage) {
	size := int64(4<<30 + 1)
	if size > math.MaxInt {
		s.Skip("needs a 64-bit machine")
	}
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg, err := exporter.TryCreate(int(size), strategy.ReadOnly)
	if errors.Is(err, strategy.ErrNoSpace) {
		s.Need("4 GiB of room", err)
	}
	s.OK("Create", err)
	seg.Write()
	shareAll(seg, receiver)
}

var zeroed = stage.NewPart("creating after releasing", func(s stage.Solo) {
	for range 8 {
		seg := s.Create(stage.Ample, strategy.ReadOnly)
		data := seg.Bytes()
		if at := slices.IndexFunc(data, func(b byte) bool { return b != 0 }); at >= 0 {
			s.Fail("a new segment to be zeroed", fmt.Sprintf("%#02x at byte %d", data[at], at))
		}
		for i := range data {
			data[i] = 0xff
		}
		s.Release(seg)
	}
})

var badArguments = stage.NewPart("creating with bad arguments", func(s stage.Solo) {
	_, err := s.Strategy.Create(s.Ctx, -1, strategy.ReadOnly)
	s.Want("Create of -1 bytes", err, strategy.ErrInvalid)
	_, err = s.Strategy.Create(s.Ctx, 1, strategy.ReadWrite+1)
	s.Want("Create with an unknown Access", err, strategy.ErrInvalid)
	usable(s)
})

// usable shows that the instance has survived.
func usable(s stage.Solo) {
	seg := s.Create(1, strategy.ReadOnly)
	s.Release(s.Hand(seg, s.Strategy), seg)
}

func reserved(s *stage.Stage) {
	creator := s.Start("creator")
	seg, err := creator.TryCreate(8<<20, strategy.ReadOnly)
	s.OK("Create", err)
	size, err := probe.Reserved(creator.PID(), seg.Addr)
	if errors.Is(err, errors.ErrUnsupported) {
		s.Skip(err)
	}
	if s.Measured(err) && size < int64(seg.Size) {
		s.Fail(fmt.Sprintf("all %d bytes to be reserved before any is touched", seg.Size), fmt.Sprintf("%d are", size))
	}
}

func impossibleSize(s *stage.Stage) {
	creator := s.Start("creator")
	if math.MaxInt == math.MaxInt32 {
		s.Skip("needs a 64-bit machine")
	}
	s.Parallel(func(t *stage.T, _ <-chan struct{}) {
		for _, size := range []int{math.MaxInt >> 17, math.MaxInt} { // 64 TiB can be mapped, but not had
			if _, err := creator.TryCreate(size, strategy.ReadOnly); !creator.Doomed() { // or the other lane has the verdict
				t.Want(fmt.Sprintf("Create of %d bytes", size), err, strategy.ErrNoSpace)
			}
		}
	}, func(t *stage.T, done <-chan struct{}) { // a strategy that tries must not take the machine down
		for before := workDone(s, creator); !stage.Over(done); t.Elapse(5 * time.Millisecond) {
			if spent := workDone(s, creator) - before; spent > 500*time.Millisecond {
				defer creator.Kill()
				t.Fail("a size with no room to be refused at once", fmt.Sprintf("%v of CPU time spent on it", spent))
			}
		}
	})
	if !creator.Doomed() {
		creator.Create(1, strategy.ReadOnly)
	}
}

// workDone returns the CPU time of p and of all helpers, where that is known.
func workDone(s *stage.Stage, p *stage.Player) time.Duration {
	total, _ := probe.CPUTime(p.PID())
	for _, helper := range s.Helpers() {
		spent, _ := probe.CPUTime(helper.PID)
		total += spent
	}
	return total
}

func smallShm(s *stage.Stage) {
	creator := s.Spawn("creator", stage.OwnMounts)
	creator.Mount(64<<20, false)
	s.OK("Open", creator.TryOpen())
	// Two of these fit one by one, but not together. Each is written in full.
	for _, size := range []int{128 << 20, 48 << 20, 48 << 20} {
		seg, err := creator.TryCreate(size, strategy.ReadOnly)
		if err != nil {
			s.Want("Create in a directory without room", err, strategy.ErrNoSpace)
			namesDirectory(s, err)
		} else if err := seg.TryWrite(); err != nil {
			s.Fail("lack of space to show at Create, not later", err)
		}
	}
	creator.Create(1<<20, strategy.ReadOnly)
}

func namesDirectory(s *stage.Stage, err error) {
	if !strings.Contains(err.Error(), s.Dir) && !strings.Contains(err.Error(), "/dev/shm") {
		s.Fail("the error to name the directory", err)
	}
}

func smallCgroup(s *stage.Stage) {
	creator := s.Spawn("creator")
	creator.LimitMemory(256 << 20)
	s.OK("Open", creator.TryOpen())
	_, err := creator.TryCreate(1<<30, strategy.ReadOnly)
	s.Want("Create of 1 GiB in a cgroup of 256 MiB", err, strategy.ErrNoSpace)
	creator.Create(1<<20, strategy.ReadOnly)
}
