//go:build unix

package fd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

// A descriptor has bare numbers, so that no finalizer ever closes them.
type descriptor struct {
	shared int // what importers get
	own    int // the same, unless only this one lets the creator write
}

func (d descriptor) Close() (err error) {
	if d.own != d.shared {
		err = unix.Close(d.own)
	}
	return errors.Join(err, unix.Close(d.shared))
}

func (d descriptor) Dup() (uintptr, error) {
	fd, err := unix.FcntlInt(uintptr(d.own), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, fault.OS("dup", err)
	}
	return uintptr(fd), nil
}

func (d descriptor) Map(size int, access strategy.Access) ([]byte, error) {
	if _, err := mapping.CheckFile(d.shared, size); err != nil { // an unsealed file can shrink after it arrives
		return nil, err
	}
	return mapping.Map(d.shared, size, access)
}

type memory = instance.Memory[descriptor]

// A medium is the kind of file behind the descriptors.
type medium interface {
	create(ctx context.Context, size int, access strategy.Access) (memory, error)
	// seal precedes every export.
	seal(fd int, access strategy.Access) error
	// check vouches that fd is a file of this kind, and is as offered.
	check(fd int, offer inbox.Offer) error
}

type driver struct {
	*inbox.Box[descriptor]
	medium medium
	opts   Options
	dir    *procdir.Dir // nil if the inbox is an abstract socket
}

// An address says where its inbox listens: 'a' at an abstract socket; 'p' or
// 'g', with a uid, in that user's private or guest directory. It holds no path,
// since a shared directory may be mounted elsewhere in each process.
var addressPattern = regexp.MustCompile(`^fd1:(a|[pg]\d{1,10}):([0-9a-f]{32})$`)

// openDir makes the directory for an inbox at a path.
func openDir(opts Options) (*procdir.Dir, error) {
	dir, err := procdir.Open(opts.SocketDir, len(opts.AllowUIDs) > 0)
	if err != nil {
		return nil, fmt.Errorf("%w; set socket_dir in [strategies.file_descriptor] to a writable directory", err)
	}
	return dir, nil
}

// start takes over dir, which may be nil.
func start(opts Options, dir *procdir.Dir, m medium) (strategy.Strategy, error) {
	address := "fd1:a:" + token.New()
	if dir != nil {
		opts.SocketDir = filepath.Dir(dir.Base.Path) // absolute
		place := 'p'
		if len(opts.AllowUIDs) > 0 {
			place = 'g'
		}
		address = fmt.Sprintf("fd1:%c%d:%s", place, os.Geteuid(), dir.Name)
	}
	d := &driver{medium: m, opts: opts, dir: dir}
	self, err := d.locate(strategy.Address(address))
	if err == nil {
		d.Box, err = inbox.Open(self, d.take)
	}
	if err != nil {
		return nil, errors.Join(err, d.closeDir())
	}
	return instance.New(spelling.FileDescriptor, d), nil
}

func (d *driver) locate(address strategy.Address) (inbox.Options, error) {
	at := inbox.Options{Address: address, Guests: d.opts.AllowUIDs, Lease: d.opts.Lease}
	m := addressPattern.FindStringSubmatch(string(address))
	if m == nil {
		return at, instance.ForeignAddress(address)
	}
	switch place, name := m[1], m[2]; {
	case place == "a":
		at.Endpoint = "@handoff/inbox/" + name
	case d.dir == nil:
		return at, fault.New(strategy.ErrPeerGone, "the receiver listens in a socket_dir; set the same one here")
	default:
		uid, _ := strconv.Atoi(place[1:]) // digits, by the pattern
		at.Endpoint = filepath.Join(d.opts.SocketDir, procdir.BaseName(uid, place[0] == 'g'), name, "inbox")
	}
	return at, nil
}

func (d *driver) Create(ctx context.Context, size int, access strategy.Access) (memory, error) {
	return d.medium.create(ctx, size, access)
}

func (d *driver) Export(ctx context.Context, m memory, to strategy.Address) (strategy.Handle, error) {
	at, err := d.locate(to)
	if err == nil {
		err = d.medium.seal(m.Ref.shared, m.Access)
	}
	if err != nil {
		return "", err
	}
	h, err := inbox.Deliver(ctx, at, func(conn *os.File) error {
		return localsock.SendFD(conn, inbox.Offer{Size: len(m.Bytes), Access: m.Access}.Encode(), m.Ref.shared)
	})
	switch {
	case !errors.Is(err, strategy.ErrPeerGone):
		return h, err
	case at.Endpoint[0] == '@':
		return "", fmt.Errorf("%w: the receiver has closed or died, or is in another network namespace and needs a shared socket_dir", err)
	}
	return "", fmt.Errorf("%w at %s: the receiver has closed or died, has another socket_dir, or its socket was deleted", err, at.Endpoint)
}

func (d *driver) take(conn *os.File) (inbox.Offer, descriptor, error) {
	var data [inbox.OfferLen]byte
	fd, err := localsock.RecvFD(conn, data[:])
	if err != nil {
		return inbox.Offer{}, descriptor{}, err
	}
	offer, err := inbox.DecodeOffer(data)
	if err == nil {
		err = d.medium.check(fd, offer)
	}
	if err != nil {
		return inbox.Offer{}, descriptor{}, errors.Join(err, unix.Close(fd))
	}
	return offer, descriptor{fd, fd}, nil
}

func (d *driver) Close() error { return errors.Join(d.Box.Close(), d.closeDir()) }

func (d *driver) closeDir() error {
	if d.dir == nil {
		return nil
	}
	return d.dir.Close()
}
