package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/internal/tree"
	"github.com/handoff/handoff/strategy"
)

// The cases of S8. Every path that they forge leads into the scratch directory.

var refusals = []error{strategy.ErrInvalid, strategy.ErrGone, strategy.ErrPeerGone, fs.ErrPermission, errors.ErrUnsupported}

// A decoy is a file that the strategy must leave alone.
type decoy struct{ path, content string }

func newDecoy(s *stage.Stage, size int) decoy {
	d := decoy{filepath.Join(s.Dir, "decoy"), strings.Repeat("d", size)}
	s.OK("writing a decoy", os.WriteFile(d.path, []byte(d.content), 0o600))
	return d
}

func (d decoy) verifyAndRemove(s *stage.Stage) {
	if content, err := os.ReadFile(d.path); string(content) != d.content {
		s.Fail("a file outside the strategy's own to be untouched", fmt.Sprintf("%d bytes in %s, error %v", len(content), d.path, err))
	}
	s.OK("removing the decoy", os.Remove(d.path))
}

var field = regexp.MustCompile(`[[:alnum:]]+`)

// forgeries returns variations on a real address or handle, in which the whole,
// a field, or everything from a field on is replaced.
func forgeries(genuine string, d decoy) []string {
	inserts := []string{"", "0", "1", "-1", "4096", "99999999", "18446744073709551616", "a b", "\x00", "\xff", "%s", "..", d.path, strings.Repeat("a", 2000)}
	for depth := range 4 {
		inserts = append(inserts, strings.Repeat("../", depth)+"decoy", strings.Repeat(`..\`, depth)+"decoy")
	}
	forged := append(slices.Clone(inserts), genuine+"\n", " "+genuine, genuine+"/", genuine[:len(genuine)-1])
	for _, span := range field.FindAllStringIndex(genuine, -1) {
		for _, insert := range inserts {
			forged = append(forged, genuine[:span[0]]+insert+genuine[span[1]:], genuine[:span[0]]+insert)
		}
	}
	slices.Sort(forged)
	return slices.DeleteFunc(slices.Compact(forged), func(text string) bool { return text == genuine })
}

func forgedText(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(5000, strategy.ReadOnly)
	d := newDecoy(s, seg.Size)
	tickets := []stage.Ticket{seg.Export(receiver)}
	if public, err := seg.TryExport(strategy.Anyone); err == nil {
		tickets = append(tickets, public)
	}
	for _, genuine := range tickets {
		for _, text := range forgeries(string(genuine.Handle), d) {
			// Another spelling of the genuine handle is harmless, if it leads to the genuine memory.
			if imported, err := receiver.TryImport(stage.Ticket{Memory: seg.Memory, Handle: strategy.Handle(text)}); err != nil {
				s.Want(fmt.Sprintf("Import of %.200q", text), err, refusals...)
			} else {
				refusesWrites(s, imported)
			}
		}
	}
	for _, text := range forgeries(string(receiver.Address), d) {
		if ticket, err := seg.TryExport(strategy.Address(text)); err != nil {
			s.Want(fmt.Sprintf("Export to %.200q", text), err, refusals...)
		} else {
			receiver.Import(ticket)
		}
	}
	d.verifyAndRemove(s)
	seg.Hand(receiver)
}

// intactOrRefused imports a ticket whose object has been tampered with.
func intactOrRefused(s *stage.Stage, receiver *stage.Player, ticket stage.Ticket) {
	if imported, err := receiver.TryImport(ticket); err != nil {
		s.Want("Import of an object that is not as exported", err, refusals...)
	} else if err := imported.TryVerify(); err != nil {
		s.Fail("Import to refuse an object that is not as exported", fmt.Sprint("it succeeded, and then: ", err))
	}
}

func shrunkObject(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadWrite)
	ticket := seg.Export(receiver)
	path, err := probe.Backing(exporter.PID(), seg.Addr)
	s.Need("a way to the segment's file", err)
	_ = os.Truncate(path, 4096) // a seal may rightly forbid it
	intactOrRefused(s, receiver, ticket)
}

func swappedNames(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(5000, strategy.ReadWrite)
	d := newDecoy(s, seg.Size)
	for _, plant := range []func(string) error{
		func(path string) error { return os.Symlink(d.path, path) },
		func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		before := s.Names()
		ticket := seg.Export(receiver)
		planted := slices.DeleteFunc(s.Names(), func(path string) bool { return slices.Contains(before, path) })
		for _, path := range planted {
			s.Need("to replace a name", errors.Join(tree.Remove(path), plant(path)))
		}
		intactOrRefused(s, receiver, ticket)
		for _, path := range planted {
			s.OK("removing "+path, tree.Remove(path))
		}
	}
	d.verifyAndRemove(s)
}
