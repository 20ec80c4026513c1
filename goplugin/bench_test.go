package goplugin_test

import (
	"slices"
	"testing"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/units"
)

// BenchmarkCall sends a payload whose last byte the plugin returns: in turn as a
// Buffer and in a bytes field. It reports the medians of the rounds.
func BenchmarkCall(b *testing.B) {
	for _, c := range []struct{ size, plainCalls int }{{64, 200}, {64 << 20, 1}} {
		b.Run(units.ExactSize(int64(c.size)), func(b *testing.B) {
			h := start(b, openNode(b, config.Config{}), clientConfig("roomy"))
			field := &text{Value: make([]byte, c.size)}
			field.Value[c.size-1] = 'z'
			plain := func() (string, error) {
				out := new(text)
				err := h.conn.Invoke(h.ctx, doName, field, out)
				return string(out.Value), err
			}
			shared := func() (string, error) {
				buf, err := h.node.Alloc(h.ctx, c.size)
				ok(b, err)
				defer buf.Release()
				buf.Bytes()[c.size-1] = 'z'
				return h.do(h.ctx, "last", goplugin.With(buf))
			}
			timed := func(calls int, call func() (string, error)) float64 {
				start := time.Now()
				for range calls {
					if got, err := call(); got != "z" {
						b.Fatal(got, err)
					}
				}
				return float64(time.Since(start)) / float64(calls)
			}
			timed(1, shared) // this makes the slab
			metrics := make(map[string][]float64)
			for b.Loop() {
				ours, theirs := timed(200, shared), timed(c.plainCalls, plain)
				for unit, value := range map[string]float64{"ns/op": ours, "bytes-field-ns": theirs, "times-faster": theirs / ours} {
					metrics[unit] = append(metrics[unit], value)
				}
			}
			for unit, values := range metrics {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
		})
	}
}
