//go:build unix

package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/lease"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

// The two kinds of link in an instance's directory. The rest of a link's name
// is a token and the segment's size, and a handle is an address and that name.
const (
	held    = "held-" // keeps a segment exportable: a file with no link cannot get one again
	waiting = "wait-" // exported to this instance and not yet imported
)

var (
	addressPattern = regexp.MustCompile(`^fs1:(\d{1,10}):([0-9a-f]{32})$`)
	handlePattern  = regexp.MustCompile(`^(fs1:\d{1,10}:[0-9a-f]{32}):((?:held|wait)-[0-9a-f]{32}-(\d{1,19}))$`)
)

func linkName(kind string, size int) string { return kind + token.New() + "-" + strconv.Itoa(size) }

// A link is one of the held links.
type link struct {
	dir  *procdir.Dir
	name string
}

func (l link) Close() error { return l.dir.Unlink(l.name) }

func (l link) Dup() (uintptr, error) {
	fd, _, err := openFile(l.dir.FD, l.name)
	return uintptr(fd), err
}

type memory = instance.Memory[link]

type driver struct {
	dir       *procdir.Dir
	address   strategy.Address
	stopLease func()
}

func open(opts Options) (strategy.Strategy, error) {
	dir, err := procdir.Open(cmp.Or(opts.Dir, procdir.DefaultParent()), false)
	if err != nil {
		return nil, fmt.Errorf("%w; set dir in [strategies.file_system] to a writable directory", err)
	}
	d := &driver{dir: dir, address: strategy.Address(fmt.Sprintf("fs1:%d:%s", os.Geteuid(), dir.Name))}
	d.stopLease = lease.Watch(opts.Lease, d.unclaimed, func(name string) { _ = dir.Unlink(name) })
	return instance.New(spelling.FileSystem, d), nil
}

func (d *driver) unclaimed() []string {
	names, _ := d.dir.List() // a directory that was deleted has nothing to expire
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, waiting) })
}

func (d *driver) Address() strategy.Address { return d.address }

func (d *driver) Close() error {
	d.stopLease()
	return d.dir.Close()
}

func (d *driver) Create(ctx context.Context, size int, access strategy.Access) (memory, error) {
	l := link{d.dir, linkName(held, size)}
	mem, err := createFile(ctx, d.dir.FD, l.name, size)
	if err != nil {
		return memory{}, errors.Join(d.explain(err), l.Close())
	}
	return memory{Bytes: mem, Access: access, Ref: l}, nil
}

func (d *driver) Export(_ context.Context, m memory, to strategy.Address) (strategy.Handle, error) {
	if err := recordAccess(d.dir.FD, m.Ref.name, m.Access); err != nil {
		return "", d.explain(err)
	}
	if to == strategy.Anyone {
		return strategy.Handle(string(d.address) + ":" + m.Ref.name), nil
	}
	receiver, err := d.visit(to)
	if err != nil {
		return "", d.absent(strategy.ErrPeerGone, "receiver", err)
	}
	defer receiver.Close()
	name := linkName(waiting, len(m.Bytes))
	err = unix.Linkat(d.dir.FD, m.Ref.name, int(receiver.Fd()), name, 0)
	// Probing after linking means that a receiver which died at any moment
	// before cannot be left with the link.
	if err == nil && procdir.Dead(receiver) {
		err = cmp.Or(d.dir.Base.Remove(receiver), fs.ErrNotExist)
	}
	if err != nil {
		return "", d.absent(strategy.ErrPeerGone, "receiver", fault.OS("link", err))
	}
	return strategy.Handle(string(to) + ":" + name), nil
}

func (d *driver) Import(_ context.Context, h strategy.Handle) (memory, error) {
	m := handlePattern.FindStringSubmatch(string(h))
	if m == nil {
		return memory{}, instance.ForeignHandle(h)
	}
	address, name := strategy.Address(m[1]), m[2]
	size, err := strconv.Atoi(m[3])
	switch {
	case err == nil && strings.HasPrefix(name, held):
		return d.importPublic(address, name, size)
	case err != nil || address != d.address:
		return memory{}, instance.ForeignHandle(h)
	}
	// The rename is the claim. It comes last, so that a failure loses nothing.
	mem, err := d.adopt(d.dir.FD, name, size, unix.Renameat)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(strategy.ErrGone, "the handle was imported already, its lease ran out, or its file was deleted")
	}
	return mem, err
}

// importPublic imports what was exported to Anyone, by linking the exporter's
// own link.
func (d *driver) importPublic(from strategy.Address, name string, size int) (memory, error) {
	exporter, err := d.visit(from)
	if err != nil {
		return memory{}, d.absent(strategy.ErrGone, "exporter", err)
	}
	defer exporter.Close()
	if procdir.Dead(exporter) {
		return memory{}, d.absent(strategy.ErrGone, "exporter", fs.ErrNotExist)
	}
	mem, err := d.adopt(int(exporter.Fd()), name, size, func(fromDir int, from string, toDir int, to string) error {
		return unix.Linkat(fromDir, from, toDir, to, 0)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return mem, fault.New(strategy.ErrGone, "the exporter has released the segment, or its file was deleted")
	}
	return mem, d.explain(err)
}

// adopt maps the file name in dir, and has take give it a held link here.
func (d *driver) adopt(dir int, name string, size int, take func(int, string, int, string) error) (memory, error) {
	mem, access, err := mapFile(dir, name, size)
	if err != nil {
		return memory{}, err
	}
	l := link{d.dir, linkName(held, size)}
	if err := take(dir, name, d.dir.FD, l.name); err != nil {
		return memory{}, errors.Join(fault.OS("link", err), mapping.Unmap(mem))
	}
	return memory{Bytes: mem, Access: access, Ref: l}, nil
}

// visit opens the directory of the instance at address.
func (d *driver) visit(address strategy.Address) (*os.File, error) {
	m := addressPattern.FindStringSubmatch(string(address))
	if m == nil {
		return nil, instance.ForeignAddress(address)
	}
	if m[1] != strconv.Itoa(os.Geteuid()) {
		return nil, fault.New(fs.ErrPermission, "the peer is uid %s; only file_descriptor, with allow_uids, works between users", m[1])
	}
	return d.dir.Base.Visit(m[2])
}

// absent is explain for a step that needed the directory of a peer.
func (d *driver) absent(kind error, peer string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(kind, "the %s has closed or died, uses another dir than %s, or its files were deleted", peer, d.parent())
	}
	return d.explain(err)
}

// explain adds the likely cause and the remedy to the failure of a file operation.
func (d *driver) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(strategy.ErrGone, "the files in %s were deleted, perhaps by systemd's RemoveIPC or a temp cleaner; "+
			"exempt that directory, or use file_descriptor", d.dir.Path())
	case errors.Is(err, unix.EXDEV):
		return fmt.Errorf("%w: hard links cannot cross mounts; share all of %s as one mount", err, d.parent())
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("in %s: %w; enlarge it (docker run --shm-size), set dir in [strategies.file_system], or use file_descriptor",
			d.parent(), err)
	}
	return err
}

func (d *driver) parent() string { return filepath.Dir(d.dir.Base.Path) }
