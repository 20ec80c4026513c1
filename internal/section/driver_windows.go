package section

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/instance"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

type memory = instance.Memory[section]

type driver struct {
	*inbox.Box[section]
	named  bool
	prefix string // an address is this and a token
}

// publicHandle is what Export to Anyone returns: a prefix and a label.
var publicHandle = regexp.MustCompile(`^fw1:\*:([0-9a-f]{32})-(\d{1,19})-([01])$`)

// OpenUnnamed returns an instance of win_mapping.
func OpenUnnamed(lease time.Duration) (strategy.Strategy, error) {
	return (&driver{prefix: "wm1:"}).start(spelling.WinMapping, lease)
}

// OpenNamed returns an instance of file_system.
func OpenNamed(lease time.Duration) (strategy.Strategy, error) {
	return (&driver{prefix: "fw1:", named: true}).start(spelling.FileSystem, lease)
}

func (d *driver) start(name string, lease time.Duration) (strategy.Strategy, error) {
	self, err := d.locate(strategy.Address(d.prefix + token.New()))
	if err != nil {
		return nil, err
	}
	self.Lease = lease
	if d.Box, err = inbox.Open(self, d.take); err != nil {
		return nil, err
	}
	return instance.New(name, d), nil
}

func (d *driver) locate(address strategy.Address) (inbox.Options, error) {
	name, ours := strings.CutPrefix(string(address), d.prefix)
	if !ours || !token.Valid(name) {
		return inbox.Options{}, instance.ForeignAddress(address)
	}
	return inbox.Options{Address: address, Endpoint: localsock.PipePrefix + "handoff-inbox-" + d.prefix[:3] + "-" + name}, nil
}

func (d *driver) Create(_ context.Context, size int, access strategy.Access) (memory, error) {
	var name string
	if d.named {
		name = token.New()
	}
	s, err := create(name, inbox.Offer{Size: size, Access: access})
	if err != nil {
		return memory{}, err
	}
	return mapped(s, size, strategy.ReadWrite, access)
}

// mapped takes over s.
func mapped(s section, size int, ours, importers strategy.Access) (memory, error) {
	mem, err := s.Map(size, ours)
	if err != nil {
		return memory{}, errors.Join(err, s.Close())
	}
	return memory{Bytes: mem, Access: importers, Ref: s}, nil
}

func (d *driver) Export(ctx context.Context, m memory, to strategy.Address) (strategy.Handle, error) {
	offer := inbox.Offer{Size: len(m.Bytes), Access: m.Access}
	if d.named && to == strategy.Anyone {
		return strategy.Handle(d.prefix + "*:" + label(m.Ref.token, offer)), nil
	}
	at, err := d.locate(to)
	if err != nil {
		return "", err
	}
	return inbox.Deliver(ctx, at, func(conn *os.File) error {
		data := append(offer.Encode(), m.Ref.token...)
		if !d.named {
			data = binary.LittleEndian.AppendUint64(data, uint64(m.Ref.handle))
		}
		_, err := conn.Write(data)
		return err
	})
}

// take may get some other object if the exporter has given up and reused the
// handle's value. That is never kept: an exporter closes the pipe before the
// handle, so the inbox's reply fails, and the inbox then drops what was taken.
func (d *driver) take(conn *os.File) (inbox.Offer, section, error) {
	data := make([]byte, inbox.OfferLen+8)
	if d.named {
		data = make([]byte, inbox.OfferLen+token.Len)
	}
	if _, err := io.ReadFull(conn, data); err != nil {
		return inbox.Offer{}, section{}, fault.OS("read the offer", err)
	}
	offer, err := inbox.DecodeOffer([inbox.OfferLen]byte(data))
	if err != nil {
		return offer, section{}, err
	}
	s, err := d.open(conn, offer, data[inbox.OfferLen:])
	return offer, s, err
}

func (d *driver) open(conn *os.File, offer inbox.Offer, reference []byte) (section, error) {
	if d.named {
		if !token.Valid(string(reference)) {
			return section{}, fault.Invalid("the offer names no section")
		}
		return openNamed(string(reference), offer)
	}
	h, err := localsock.TakeHandle(conn, windows.Handle(binary.LittleEndian.Uint64(reference)), rights(offer.Access))
	if err != nil {
		return section{}, err
	}
	return checked(section{handle: h}, offer.Size)
}

func (d *driver) Import(ctx context.Context, h strategy.Handle) (memory, error) {
	m := publicHandle.FindStringSubmatch(string(h))
	if m == nil || !d.named {
		return d.Box.Import(ctx, h)
	}
	size, err := strconv.Atoi(m[2])
	if err != nil {
		return memory{}, instance.ForeignHandle(h)
	}
	access := strategy.Access(m[3][0] - '0')
	s, err := openNamed(m[1], inbox.Offer{Size: size, Access: access})
	if err != nil {
		return memory{}, err
	}
	return mapped(s, size, access, access)
}
