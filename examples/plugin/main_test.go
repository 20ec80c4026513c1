package main

import (
	"bytes"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"os"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) { testenv.MainOr(m, main) }

func TestOnlyTheEdgeIsBright(t *testing.T) {
	halves := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(halves, image.Rect(16, 0, 32, 16), image.White, image.Point{}, draw.Src)
	var asPNG, asJPEG bytes.Buffer
	testenv.OK(t, png.Encode(&asPNG, halves))
	testenv.OK(t, jpeg.Encode(&asJPEG, halves, nil))
	for _, content := range []string{asPNG.String(), asJPEG.String()} {
		in := testenv.WriteFile(t, "in", content)
		testenv.RunMain(t, in, in+".png")
		data, err := os.ReadFile(in + ".png")
		testenv.OK(t, err)
		out, err := png.Decode(bytes.NewReader(data))
		testenv.OK(t, err)
		for x := range 32 {
			if red, _, _, _ := out.At(x, 8).RGBA(); red > 0x8000 != (x == 16) {
				t.Errorf("column %d has the brightness %#x", x, red)
			}
		}
	}
}
