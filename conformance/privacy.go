package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// The cases of S9.

func spawnStranger(s *stage.Stage) *stage.Player {
	stranger := s.Spawn("other user", stage.AsStranger)
	s.OK("sharing the scratch directory", os.Chmod(s.Dir, os.ModeSticky|0o777))
	return stranger
}

func otherUser(s *stage.Stage) {
	stranger := spawnStranger(s)
	s.Need("a strategy that a second user can open", stranger.TryOpen())
	owner := s.Start("owner")
	shutOut(s, owner, stranger)

	seg := owner.Create(1, strategy.ReadOnly)
	ticket := seg.Export(owner)
	_, err := stranger.TryImport(ticket)
	s.Want("Import of another user's handle", err, refusals...)
	owner.Import(ticket)
	if public, err := seg.TryExport(strategy.Anyone); err == nil {
		_, err = stranger.TryImport(public)
		s.Want("Import of another user's handle for Anyone", err, refusals...)
	}
}

func shutOut(s *stage.Stage, a, b *stage.Player) {
	for _, pair := range [][2]*stage.Player{{a, b}, {b, a}} {
		_, err := pair[0].Create(1, strategy.ReadOnly).TryExport(pair[1].Address)
		s.Want(fmt.Sprintf("Export from %s to %s", pair[0], pair[1]), err, fs.ErrPermission)
	}
}

func allowUIDs(s *stage.Stage) {
	s.Config.AllowUIDs = []int{stage.Stranger}
	host := s.Spawn("host")
	if err := host.TryOpen(); err != nil {
		s.Want("Open with allow_uids, if it fails,", err, errors.ErrUnsupported)
		return
	}
	s.Config.AllowUIDs = []int{os.Geteuid()}
	guest := spawnStranger(s)
	s.Need("a strategy that a second user can open", guest.TryOpen())
	host.Create(stage.Ample, strategy.ReadOnly).Hand(guest).Hand(host)
	guest.Create(stage.Ample, strategy.ReadWrite).Hand(host)

	s.Config.AllowUIDs = nil // one side's consent is not enough
	shutOut(s, s.Start("process that names nobody"), guest)
}

func inheritance(s *stage.Stage) {
	holder := s.Spawn("holder")
	had := holder.Census()
	s.OK("Open", holder.TryOpen())
	seg := holder.Create(stage.Ample, strategy.ReadOnly)
	seg.Hand(holder)
	seg.Export(holder)
	// On Windows, os/exec marks its pipes to a helper as inheritable, and then
	// passes on only those that it lists.
	excused := func(d probe.Descriptor) bool {
		return runtime.GOOS == "windows" && len(s.Helpers()) > 0 && strings.Contains(d.Target, "pipe")
	}
	for _, d := range holder.Census().Descriptors {
		if d.Inheritable && !slices.Contains(had.Descriptors, d) && !excused(d) {
			s.Fail("no descriptor that a child would inherit", d)
		}
	}
	startingChildren.Begin(s.T, holder)()
}

// startingChildren looks for a descriptor that is inheritable for a moment only.
var startingChildren = stage.NewPart("starting children while segments move", func(s stage.Solo) {
	inherited := func(t *stage.T) (list []probe.Descriptor) {
		child, err := actor.Start(t.Ctx)
		t.OK("starting a child", err)
		defer child.Kill()
		holdings, _ := probe.Inspect(child.PID()) // if this is unsupported, the audit says so
		return slices.DeleteFunc(holdings.Descriptors, func(d probe.Descriptor) bool { return !d.Inheritable })
	}
	usual := len(inherited(s.T))
	s.Parallel(func(t *stage.T, done <-chan struct{}) {
		churn(stage.Solo{T: t, Strategy: s.Strategy}, s.Strategy, func() bool { return !stage.Over(done) })
	}, func(t *stage.T, _ <-chan struct{}) {
		for range 10 {
			if list := inherited(t); len(list) > usual {
				t.Fail("a child to inherit nothing", list)
			}
		}
	})
})

var randomNames = stage.NewPart("comparing names", func(s stage.Solo) {
	var addresses, handles []string
	seg := s.Create(1, strategy.ReadOnly)
	defer s.Release(seg)
	for range 24 {
		other := s.Open()
		addresses = append(addresses, string(other.Address()))
		s.OK("Close", other.Close())
		h, err := s.Strategy.Export(s.Ctx, seg, s.Strategy.Address())
		s.OK("Export", err)
		handles = append(handles, string(h))
	}
	for what, names := range map[string][]string{"addresses": addresses, "handles": handles} {
		// So few samples of 128 bits show 100 to 120 of them.
		if bits := variety(names); bits < 80 {
			s.Fail(what+" with 128 random bits", fmt.Sprintf("about %.0f, in %s, %s, ...", bits, names[0], names[1]))
		}
	}
})

// variety estimates bits from how many symbols occur at each position.
func variety(names []string) (bits float64) {
	for at := range len(names[0]) {
		symbols := make(map[byte]bool)
		for _, name := range names {
			symbols[name[min(at, len(name)-1)]] = true
		}
		bits += math.Log2(float64(len(symbols)))
	}
	return bits
}
