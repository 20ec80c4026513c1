// Package external runs a strategy in another program.
//
// A host imports it for its effect:
//
//	import _ "github.com/handoff/handoff/strategies/external"
//
// A [plugins.NAME] table then makes NAME a strategy like any other. Each
// instance is one run of the table's command, which hashicorp/go-plugin starts
// and supervises, and whose main function calls [Serve].
//
// The plugin holds the references and decides; the host maps the memory itself,
// so no payload crosses between them. If the plugin dies, mapped segments stay
// valid and can be released, and other calls fail with [strategy.ErrPeerGone].
// If the host dies, the plugin closes its strategy and exits.
package external

import (
	"context"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/plugins"
	"github.com/handoff/handoff/strategy"
)

func init() { plugins.Open = open }

// docs/protocol.md specifies what follows.
//
// Calls go over a local socket of our own rather than go-plugin's, because the
// plugin must notice a host that dies before it has connected, and because only
// such a socket can carry an OS object.

const envVariable = "HANDOFF_STRATEGY_HOST"

// The first byte on each of the plugin's two connections.
const (
	forCalls   = 'c'
	forObjects = 'o'
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "HANDOFF_STRATEGY_PLUGIN", MagicCookieValue: "1"}

var pluginSet = plugin.PluginSet{"strategy": noService{}}

// noService makes go-plugin speak gRPC, which unlike its other protocol outlasts
// a long pause of either end.
type noService struct{ plugin.NetRPCUnsupportedPlugin }

func (noService) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }

func (noService) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, nil
}

// A request has the arguments of any method. It is an alias because net/rpc
// refuses unexported types.
type request = struct {
	Call      uint64           `json:",omitempty"` // the host's number for the call, and for the segment that it gives
	Segment   uint64           `json:",omitempty"`
	Size      int              `json:",omitempty"`
	Access    strategy.Access  `json:",omitempty"`
	Address   strategy.Address `json:",omitempty"`
	Handle    strategy.Handle  `json:",omitempty"`
	Lease     time.Duration    `json:",omitempty"`
	AllowUIDs []int            `json:",omitempty"`
}

// A reply has the results of any method.
type reply = struct {
	Status  fault.Status     `json:",omitempty"`
	Text    string           `json:",omitempty"`
	Size    int              `json:",omitempty"`
	Access  strategy.Access  `json:",omitempty"`
	Address strategy.Address `json:",omitempty"`
	Handle  strategy.Handle  `json:",omitempty"`
}
