package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"os"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/loader"
)

const (
	side       = 224
	imageBytes = 3 * side * side
	maxPixels  = 1 << 28
)

// loadBatch runs in a worker. It leaves out the files that it cannot read, and
// names them in the meta.
func loadBatch(ctx context.Context, node *handoff.Node, task loader.Task) (m handoff.Message, err error) {
	paths := items(task.Data)
	batch, err := node.Alloc(ctx, len(paths)*imageBytes)
	if err != nil {
		return m, err
	}
	filled := 0
	for _, path := range paths {
		if err := loadImage(batch.Bytes()[filled:], path); err != nil {
			m.Meta = fmt.Appendf(m.Meta, "%q: %v\x00", path, err)
		} else {
			filled += imageBytes
		}
	}
	m.Buffers = []handoff.Buffer{batch.Slice(0, filled)}
	return m, nil
}

// loadImage scales an image to the nearest pixel, one colour plane after another.
func loadImage(dst []byte, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if header, _, _ := image.DecodeConfig(bytes.NewReader(data)); header.Width*header.Height > maxPixels {
		return fmt.Errorf("%d×%d pixels are too many", header.Width, header.Height)
	}
	img, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return err
	}
	bounds := img.Bounds()
	for i := range side * side {
		r, g, b, _ := img.At(bounds.Min.X+i%side*bounds.Dx()/side, bounds.Min.Y+i/side*bounds.Dy()/side).RGBA()
		dst[i], dst[side*side+i], dst[2*side*side+i] = byte(r>>8), byte(g>>8), byte(b>>8)
	}
	return nil
}
