package inbox

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

// OfferLen is the length of an encoded Offer. docs/protocol.md has the layout.
const OfferLen = 16

const offerMagic = "HOF1"

// An Offer is what an exporter claims about the reference that it sends.
type Offer struct {
	Size   int
	Access strategy.Access
}

// Encode returns the offer's OfferLen bytes.
func (o Offer) Encode() []byte {
	data := append([]byte(offerMagic), byte(o.Access), 0, 0, 0)
	return binary.LittleEndian.AppendUint64(data, uint64(o.Size))
}

// DecodeOffer is the inverse of Encode.
func DecodeOffer(data [OfferLen]byte) (Offer, error) {
	if string(data[:4]) != offerMagic {
		return Offer{}, fault.Invalid("the offer starts with %q, not %q", data[:4], offerMagic)
	}
	access, size := strategy.Access(data[4]), binary.LittleEndian.Uint64(data[8:])
	if access > strategy.ReadWrite || size > math.MaxInt {
		return Offer{}, fault.Invalid("the offer has access %d and size %d", access, size)
	}
	return Offer{int(size), access}, nil
}

// reply sends a status, a length, and then the ticket or the error's text.
func reply(conn *os.File, ticket string, failure error) error {
	status, text := fault.Encode(failure)
	if failure == nil {
		text = ticket
	}
	header := binary.LittleEndian.AppendUint16([]byte{byte(status)}, uint16(len(text)))
	_, err := conn.Write(append(header, text...))
	return err
}

var errHungUp = fault.New(strategy.ErrPeerGone, "the receiver closed or died during the export")

// Deliver connects to the inbox that to describes, lets give write an offer,
// and returns the handle. The connection is closed when it returns.
func Deliver(ctx context.Context, to Options, give func(conn *os.File) error) (strategy.Handle, error) {
	// A live inbox hangs up on an exporter that was paused for too long. The
	// next Dial tells that from death.
	for range 3 {
		ticket, err := deliver(ctx, to, give)
		switch {
		case err == nil:
			return strategy.Handle(string(to.Address) + ":" + ticket), nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case !errors.Is(err, errHungUp):
			return "", err
		}
	}
	return "", errHungUp
}

func deliver(ctx context.Context, to Options, give func(*os.File) error) (string, error) {
	conn, err := localsock.Dial(ctx, to.Endpoint, to.Guests)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer localsock.Interrupt(ctx, conn)()

	// A receiver that refuses may hang up before the offer, so read its reply
	// even if the write failed for that reason.
	if err := give(conn); err != nil && !localsock.HungUp(err) {
		return "", fault.OS("send the offer", err)
	}
	var header [3]byte
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return "", errHungUp
	}
	text := make([]byte, binary.LittleEndian.Uint16(header[1:]))
	if _, err := io.ReadFull(conn, text); err != nil {
		return "", errHungUp
	}
	if err := fault.Decode(fault.Status(header[0]), string(text)); err != nil {
		// Wait until the receiver has its descriptor back, so that a retry
		// does not fail for want of it.
		_, _ = conn.Read(header[:])
		return "", err
	}
	if !token.Valid(string(text)) {
		return "", fault.Invalid("the receiver's reply holds no ticket")
	}
	return string(text), nil
}
