package main

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) { testenv.MainOr(m, main) }

func TestCorruptFileIsNamedAndSkipped(t *testing.T) {
	gray := &image.Gray{Pix: bytes.Repeat([]byte{100}, 40*30), Stride: 40, Rect: image.Rect(0, 0, 40, 30)}
	var asPNG, asJPEG bytes.Buffer
	testenv.OK(t, png.Encode(&asPNG, gray))
	testenv.OK(t, jpeg.Encode(&asJPEG, gray, nil))
	dir := filepath.Dir(testenv.WriteFile(t, "cut short.png", asPNG.String()[:50]))
	for i := range 20 {
		testenv.OK(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".png")), asPNG.Bytes(), 0o600))
		testenv.OK(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".JPG")), asJPEG.Bytes(), 0o600))
	}
	testenv.Mentions(t, testenv.RunMain(t, dir), "cut short.png", "loaded 40 of 41 images", "mean brightness 100")
}
