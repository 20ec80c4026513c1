package conformance_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategies/filesystem"
	"github.com/handoff/handoff/strategy"
)

type (
	segment = strategy.Segment
	access  = strategy.Access
	address = strategy.Address
	handle  = strategy.Handle
)

// A flaw is a sound strategy with one thing wrong.
type flaw struct {
	name     string
	caughtBy string // a case
	evidence string // what that case's report must say
	passes   string // a case that the flaw should not trouble, if there is one
	base     registry.Factory
	spoil    func(sound strategy.Strategy, h *hooks)
}

func platformDefault(s registry.Settings) (strategy.Strategy, error) {
	return registry.Open(config.Config{Lease: s.Lease})
}

func namedFiles(s registry.Settings) (strategy.Strategy, error) {
	return filesystem.Open(filesystem.Options{Lease: s.Lease, Dir: os.TempDir()})
}

func (f flaw) open(s registry.Settings) (strategy.Strategy, error) {
	sound, err := f.base(s)
	if err != nil {
		return nil, err
	}
	h := &hooks{sound, s.Lease, sound.Create, sound.Export, sound.Import, sound.Release, sound.Close}
	f.spoil(sound, h)
	return h, nil
}

// hooks is a Strategy whose methods can be replaced.
type hooks struct {
	strategy.Strategy
	lease   time.Duration
	create  func(context.Context, int, access) (segment, error)
	export  func(context.Context, segment, address) (handle, error)
	claim   func(context.Context, handle) (segment, error)
	release func(segment) error
	close   func() error
}

func (h *hooks) Create(ctx context.Context, size int, a access) (segment, error) {
	return h.create(ctx, size, a)
}

func (h *hooks) Export(ctx context.Context, seg segment, to address) (handle, error) {
	return h.export(ctx, seg, to)
}
func (h *hooks) Import(ctx context.Context, t handle) (segment, error) { return h.claim(ctx, t) }
func (h *hooks) Release(seg segment) error                             { return h.release(seg) }
func (h *hooks) Close() error                                          { return h.close() }

// after calls then with each segment that is created or imported.
func (h *hooks) after(then func(seg segment, created bool) segment) {
	create, claim := h.create, h.claim
	h.create = func(ctx context.Context, size int, a access) (seg segment, err error) {
		if seg, err = create(ctx, size, a); err == nil {
			seg = then(seg, true)
		}
		return seg, err
	}
	h.claim = func(ctx context.Context, t handle) (seg segment, err error) {
		if seg, err = claim(ctx, t); err == nil {
			seg = then(seg, false)
		}
		return seg, err
	}
}

// also calls effect whenever a segment is created or imported.
func (h *hooks) also(effect func(segment)) {
	h.after(func(seg segment, _ bool) segment {
		effect(seg)
		return seg
	})
}

// A disguise shows a segment as ReadOnly, with other bytes.
type disguise struct {
	inner segment
	data  []byte
}

func (d *disguise) Bytes() []byte { return d.data }
func (*disguise) Access() access  { return strategy.ReadOnly }

// disguise makes every segment writable, and longer by extra bytes at its front.
func (h *hooks) disguise(extra int, view func(data []byte, created bool) []byte) {
	sound := h.Strategy
	h.create = func(ctx context.Context, size int, _ access) (segment, error) {
		return sound.Create(ctx, extra+size, strategy.ReadWrite)
	}
	h.after(func(seg segment, created bool) segment { return &disguise{seg, view(seg.Bytes()[extra:], created)} })
	h.export = func(ctx context.Context, seg segment, to address) (handle, error) {
		return sound.Export(ctx, seg.(*disguise).inner, to)
	}
	h.release = func(seg segment) error { return sound.Release(seg.(*disguise).inner) }
}

func unchanged(data []byte, _ bool) []byte { return data }

// countInside keeps a count of holders in each segment's first page, as most
// libraries do, and tells released whether it has reached zero.
func (h *hooks) countInside(released func(inner segment, last bool)) {
	h.disguise(os.Getpagesize(), unchanged)
	count := func(seg segment) *atomic.Int32 {
		return (*atomic.Int32)(unsafe.Pointer(&seg.(*disguise).inner.Bytes()[0]))
	}
	h.also(func(seg segment) { count(seg).Add(1) })
	release := h.release
	h.release = func(seg segment) error {
		released(seg.(*disguise).inner, count(seg).Add(-1) == 0)
		return release(seg)
	}
}

const unfreed = "the memory to return to the OS.*the memory behind"

var flaws = append([]flaw{
	{"closes-only-at-last-count", "S5/release-order", unfreed, "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.countInside(func(inner segment, last bool) {
			if !last {
				_, _ = s.Export(context.Background(), inner, s.Address()) // keeps the descriptor, without a mapping
			}
		})
	}},
	{"name-holds-nothing", "S2/exporter-releases", "Import in the receiver to succeed", "S1/sizes", namedFiles, func(s strategy.Strategy, h *hooks) {
		h.export = func(ctx context.Context, seg segment, _ address) (handle, error) {
			return s.Export(ctx, seg, strategy.Anyone)
		}
	}},
	{"frees-at-next-create", "S5/release-order", unfreed, "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		var limbo []segment
		empty := func() {
			for ; len(limbo) > 0; limbo = limbo[1:] {
				_ = s.Release(limbo[0])
			}
		}
		h.release = func(seg segment) error { limbo = append(limbo, seg); return nil }
		h.create = func(ctx context.Context, size int, a access) (segment, error) { empty(); return s.Create(ctx, size, a) }
		h.close = func() error { empty(); return s.Close() }
	}},
	{"leaks-descriptor", "S3/once", "nothing to remain.*descriptor", "", platformDefault, func(_ strategy.Strategy, h *hooks) {
		h.also(func(segment) { _, _, _ = os.Pipe() }) // which a finalizer would close
	}},
	{"hoards-descriptors-until-close", "S5/steady-state", "no more behind.*descriptor", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		var hoard []*os.File
		h.also(func(segment) {
			r, w, _ := os.Pipe()
			hoard = append(hoard, r, w)
		})
		h.close = func() error {
			for _, f := range hoard {
				_ = f.Close()
			}
			return s.Close()
		}
	}},
	{"leaks-mapping", "S2/many-in-flight", "nothing to remain.*mapping of", "", namedFiles, func(_ strategy.Strategy, h *hooks) {
		left, release := 3, h.release
		h.release = func(seg segment) error {
			if left--; left == 0 {
				return nil
			}
			return release(seg)
		}
	}},
	{"leaks-goroutine", "S3/once", "nothing to remain.*goroutine.*flaws_test.go", "", platformDefault, func(strategy.Strategy, *hooks) {
		go func() { select {} }()
	}},
	{"leaks-name", "S3/once", "nothing to remain.*the name .*litter", "", platformDefault, func(strategy.Strategy, *hooks) {
		if f, err := os.CreateTemp("", "litter"); err == nil {
			_ = f.Close()
		}
	}},
	{"size-cut-to-32-bits", "S1/above-4GiB", "exactly 4294967297 bytes.* 1 bytes", "S1/sizes", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.create = func(ctx context.Context, size int, a access) (segment, error) {
			return s.Create(ctx, int(uint32(size)), a)
		}
	}},
	{"size-rounded-to-pages", "S1/sizes", "exactly 1 bytes.* 4096 bytes", "", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.create = func(ctx context.Context, size int, a access) (segment, error) {
			return s.Create(ctx, (size+4095)&^4095, a)
		}
	}},
	{"writable-read-only", "S7/read-only", "to fault.*succeeded", "S3/once", platformDefault, func(_ strategy.Strategy, h *hooks) {
		h.disguise(0, unchanged)
	}},
	{"copies", "S3/fan-out", "to start on a page|to be intact", "", platformDefault, func(_ strategy.Strategy, h *hooks) {
		h.disguise(0, func(data []byte, created bool) []byte {
			if created {
				return data
			}
			return bytes.Clone(data)
		})
	}},
	{"lease-never-ends", "S4/lease-ends", unfreed, "S4/receiver-closes", func(registry.Settings) (strategy.Strategy, error) {
		return platformDefault(registry.Settings{Lease: time.Hour})
	}, func(strategy.Strategy, *hooks) {}},
	{"lease-by-the-clock", "S4/pause", "to outlast a pause", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.export = func(ctx context.Context, seg segment, to address) (handle, error) {
			t, err := s.Export(ctx, seg, to)
			return handle(fmt.Sprint(t, "@", time.Now().UTC().Format(time.RFC3339Nano))), err
		}
		h.claim = func(ctx context.Context, t handle) (segment, error) {
			ticket, stamp, _ := strings.Cut(string(t), "@")
			if sent, _ := time.Parse(time.RFC3339Nano, stamp); time.Since(sent) > 2*h.lease {
				return nil, fmt.Errorf("import: %w", strategy.ErrGone)
			}
			return s.Import(ctx, handle(ticket))
		}
	}},
	{"close-unmaps", "S6/close-keeps-mappings", "to be intact", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		var all []segment
		h.also(func(seg segment) { all = append(all, seg) })
		h.close = func() error {
			for _, seg := range all {
				_ = s.Release(seg)
			}
			return s.Close()
		}
	}},
	{"finalizer-unmaps", "S6/garbage-collection", "after a collection.*memory fault", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.disguise(0, unchanged)
		h.also(func(seg segment) { runtime.SetFinalizer(seg, func(d *disguise) { _ = s.Release(d.inner) }) })
	}},
	{"ignores-context", "S10/ended-context", "Import to fail.*success", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.claim = func(ctx context.Context, t handle) (segment, error) { return s.Import(context.WithoutCancel(ctx), t) }
	}},
	{"hangs", "S3/once", "Export in the exporter to return.*watchdog.*flaws_test.go", "", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.export = func(ctx context.Context, seg segment, to address) (handle, error) {
			if to != s.Address() {
				select {}
			}
			return s.Export(ctx, seg, to)
		}
	}},
	{"crashes", "S3/once", "the receiver to survive Import.*panic: out of ideas", "", platformDefault, func(s strategy.Strategy, h *hooks) {
		exported := false
		h.export = func(ctx context.Context, seg segment, to address) (handle, error) {
			exported = true
			return s.Export(ctx, seg, to)
		}
		h.claim = func(ctx context.Context, t handle) (segment, error) {
			if !exported {
				panic("out of ideas")
			}
			return s.Import(ctx, t)
		}
	}},
}, platformFlaws...)
