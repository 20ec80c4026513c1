package sysmem

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestBounds(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  [][2]int64 // limit and free
	}{
		"nothing readable": {},
		"machine": {
			map[string]string{"proc/meminfo": "MemTotal:  8 kB\nMemAvailable:  2 kB\nSwapFree:  1 kB\n"},
			[][2]int64{{8 << 10, 3 << 10}},
		},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup":      "0::/pod/app\n",
			"proc/self/mountinfo":   "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n",
			"cg/pod/app/memory.max": "max\n", "cg/pod/memory.max": "1000\n", "cg/pod/memory.current": "700\n",
			"cg/pod/memory.stat": "shmem 500\ninactive_file 30\nactive_file 20\n",
		}, [][2]int64{{1000, 350}}},
		"version 1, with only a subtree mounted": {map[string]string{
			"proc/self/cgroup":         "0::/\n4:cpu,memory:/docker/abc\n",
			"proc/self/mountinfo":      "1 0 0:1 / /u rw - cgroup2 cgroup2 rw\n2 0 0:2 /docker/abc /cg rw - cgroup cgroup rw,cpu,memory\n",
			"cg/memory.limit_in_bytes": "1000\n", "cg/memory.usage_in_bytes": "400\n",
		}, [][2]int64{{1000, 600}}},
	} {
		root := make(fstest.MapFS)
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		var got [][2]int64
		for _, b := range boundsIn(root) {
			got = append(got, [2]int64{b.Total, b.Free})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the bounds are %v, want %v", name, got, c.want)
		}
	}
}
