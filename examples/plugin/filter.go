package main

import (
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/handoff/handoff/goplugin"
)

func servePlugin() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake, Plugins: plugins, Logger: hclog.NewNullLogger(),
		GRPCServer: goplugin.Server(plugin.DefaultGRPCServer), // the plugin's set-up for handoff
	})
}

// apply is the handler. The request has only the width; the pixels come beside it.
func apply(ctx context.Context, width *wrapperspb.Int32Value) error {
	bufs := goplugin.Buffers(ctx) // released for us when we return
	if len(bufs) != 1 {
		return errors.New("want one Buffer of pixels")
	}
	node, err := goplugin.Node()
	if err != nil {
		return err
	}
	out, err := node.Alloc(ctx, len(bufs[0].Bytes()))
	if err != nil {
		return err
	}
	defer out.Release()
	findEdges(out.Bytes(), bufs[0].Bytes(), int(width.GetValue()))
	return goplugin.Attach(ctx, out)
}

// findEdges sets each channel to how much it differs from the pixels to its left
// and above.
func findEdges(dst, src []byte, width int) {
	difference := func(a, b byte) int { return int(max(a, b) - min(a, b)) }
	for i, value := range src {
		change := 0
		if i/4%width > 0 {
			change += difference(value, src[i-4])
		}
		if i >= 4*width {
			change += difference(value, src[i-4*width])
		}
		if dst[i] = byte(min(2*change, 255)); i%4 == 3 {
			dst[i] = 255 // opaque
		}
	}
}
