// Plugin gives an image's pixels to a go-plugin plugin, which finds its edges:
//
//	go run ./examples/plugin IN.png OUT.png
//
// IN may be PNG or JPEG. To be one program, it starts itself as the plugin.
package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg"
	"image/png"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
)

func main() {
	log.SetFlags(0)
	if os.Getenv(handshake.MagicCookieKey) != "" {
		servePlugin()
	} else if len(os.Args) != 3 {
		log.Print("usage: plugin IN.png OUT.png")
		os.Exit(2)
	} else if err := host(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func host(ctx context.Context, inPath, outPath string) error {
	cfg, err := config.Load("")
	if err != nil {
		return err
	}
	node, err := handoff.Open(cfg)
	if err != nil {
		return err
	}
	defer node.Close()
	pixels, size, err := readPixels(ctx, node, inPath)
	if err != nil {
		return fmt.Errorf("read %q: %w", inPath, err)
	}
	defer pixels.Release()

	self, err := os.Executable()
	if err != nil {
		return err
	}
	cc := &plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugins, Cmd: exec.Command(self),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Stderr: os.Stderr,
	}
	link, err := goplugin.Adopt(node, cc) // the host's set-up for handoff
	if err != nil {
		return err
	}
	defer link.Close()
	client := plugin.NewClient(cc)
	defer client.Kill()
	filter, err := dispense(client)
	if err != nil {
		return err
	}

	var result handoff.Message
	start := time.Now()
	if err := filter.Apply(ctx, wrapperspb.Int32(int32(size.X)), goplugin.With(pixels), goplugin.Collect(&result.Buffers)); err != nil {
		return err
	}
	defer result.Release()
	fmt.Printf("filtered %d×%d pixels in %v\n", size.X, size.Y, time.Since(start))
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, asImage(result.Buffers[0], size.X)); err != nil {
		return err
	}
	return os.WriteFile(outPath, encoded.Bytes(), 0o666)
}

func readPixels(ctx context.Context, node *handoff.Node, path string) (pixels handoff.Buffer, size image.Point, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return pixels, size, err
	}
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return pixels, size, fmt.Errorf("it is not a PNG or JPEG file: %w", err)
	}
	// Allocating first refuses an absurd size before the decoder tries it.
	if pixels, err = node.Alloc(ctx, 4*header.Width*header.Height); err != nil {
		return pixels, size, err
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		pixels.Release()
		return pixels, size, err
	}
	shared := asImage(pixels, header.Width)
	draw.Draw(shared, shared.Rect, decoded, decoded.Bounds().Min, draw.Src)
	return pixels, shared.Rect.Size(), nil
}

// asImage shows a Buffer as an image, without a copy.
func asImage(b handoff.Buffer, width int) *image.RGBA {
	stride := 4 * max(width, 1)
	return &image.RGBA{Pix: b.Bytes(), Stride: stride, Rect: image.Rect(0, 0, width, len(b.Bytes())/stride)}
}
