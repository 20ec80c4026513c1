// Imageloader has worker processes decode a folder of PNG and JPEG files into
// batches of 224×224 RGB pixels: go run ./examples/imageloader DIR
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/loader"
)

const batchSize = 16

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	switch {
	case loader.IsWorker():
		err = loader.Serve(ctx, loadBatch)
	case len(os.Args) == 2:
		err = run(ctx, os.Args[1])
	default:
		log.Print("usage: imageloader DIR")
		os.Exit(2)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	paths, err := findImages(dir)
	if err != nil {
		return err
	}
	cfg, err := config.Load("")
	if err != nil {
		return err
	}
	l, err := loader.Start(ctx, cfg, loader.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer l.Close()

	// A task, like a result's list of complaints, is text with NUL after each item.
	tasks := func(yield func([]byte) bool) {
		for batch := range slices.Chunk(paths, batchSize) {
			if !yield([]byte(strings.Join(batch, "\x00") + "\x00")) {
				return
			}
		}
	}
	var images, brightness int
	start := time.Now()
	rate := func() float64 { return float64(images) / time.Since(start).Seconds() }
	for result, err := range l.Map(ctx, tasks) {
		if err != nil {
			log.Printf("\rthe batch from %q on: %v", paths[min(result.Index*batchSize, len(paths)-1)], err)
			continue
		}
		for _, complaint := range items(result.Meta) {
			log.Print("\rskipped ", complaint)
		}
		pixels := result.Buffers[0].Bytes() // the worker's own pages
		for _, value := range pixels {
			brightness += int(value)
		}
		images += len(pixels) / imageBytes
		result.Release()
		fmt.Fprintf(os.Stderr, "\r%d of %d images, %.0f a second ", images, len(paths), rate())
	}
	fmt.Fprintln(os.Stderr)
	fmt.Printf("loaded %d of %d images, %.0f a second; mean brightness %d\n", images, len(paths), rate(), brightness/max(images*imageBytes, 1))
	return ctx.Err()
}

func items(text []byte) []string {
	all := strings.Split(string(text), "\x00")
	return all[:len(all)-1]
}

func findImages(dir string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(path))) {
			paths = append(paths, filepath.Join(dir, path))
		}
		return err
	})
	if err == nil && len(paths) == 0 {
		err = errors.New("it has no .png, .jpg or .jpeg file")
	}
	if err != nil {
		return nil, fmt.Errorf("search %q: %w", dir, err)
	}
	return paths, nil
}
