package registry_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// variants returns a configuration for each form of handle that this OS has.
func variants(dir string) map[string]config.Config {
	using := func(name, key string, uids ...int) config.Config {
		return config.Config{Strategy: []string{name}, AllowUIDs: uids, Strategies: map[string]map[string]any{name: {key: dir}}}
	}
	if runtime.GOOS == "windows" {
		return map[string]config.Config{"win_mapping": {}, "named_sections": using("file_system", "dir")}
	}
	all := map[string]config.Config{
		"socket_dir": using("fd", "socket_dir"), "guests": using("fd", "socket_dir", 65534), "file_system": using("file_system", "dir"),
	}
	if runtime.GOOS == "linux" {
		all["file_descriptor"] = config.Config{}
	}
	return all
}

func TestHandlesAndDirectoriesAreAsRecorded(t *testing.T) {
	dir, golden := testenv.TempDir(t), testenv.GoldenLines(t, "handles.txt")
	for name, cfg := range variants(dir) {
		s, err := registry.Open(cfg)
		testenv.OK(t, err)
		seg, err := s.Create(t.Context(), 5, strategy.ReadOnly)
		testenv.OK(t, err)
		handle, _ := s.Export(t.Context(), seg, s.Address())
		anyone, _ := s.Export(t.Context(), seg, strategy.Anyone)
		files, _ := fs.Glob(os.DirFS(dir), "*/*/*")
		for what, got := range map[string]any{"address": s.Address(), "handle": handle, "anyone": anyone, "files": strings.Join(files, ",")} {
			want := strings.ReplaceAll(golden[name+"/"+what], "UID", fmt.Sprint(os.Geteuid()))
			if got := regexp.MustCompile("[0-9a-f]{32}").ReplaceAllString(fmt.Sprint(got), "TOKEN"); got != want {
				t.Errorf("%s/%s is %q, want %q", name, what, got, want)
			}
		}
		testenv.OK(t, errors.Join(s.Release(seg), s.Close()))
	}
}

// Nobody can guess a token, so no text may work as a handle or an address. SELF
// stands for the instance's own address, to reach the parsing behind it.
func FuzzHandlesAndAddresses(f *testing.F) {
	for _, text := range testenv.GoldenLines(f, "handles.txt") {
		text = strings.NewReplacer("TOKEN", strings.Repeat("a", 32), "UID", fmt.Sprint(os.Geteuid())).Replace(text)
		f.Add(text)
		f.Add("SELF" + text[strings.LastIndexAny(text, ":/"):])
	}
	segments := make(map[strategy.Strategy]strategy.Segment)
	for _, cfg := range variants(testenv.TempDir(f)) {
		s, err := registry.Open(cfg)
		testenv.OK(f, err)
		segments[s], err = s.Create(f.Context(), 5, strategy.ReadOnly)
		testenv.OK(f, err)
		f.Cleanup(func() { testenv.OK(f, errors.Join(s.Release(segments[s]), s.Close())) })
	}
	f.Fuzz(func(t *testing.T, text string) {
		for s, seg := range segments {
			own := strings.Replace(text, "SELF", string(s.Address()), 1)
			if _, err := s.Import(t.Context(), strategy.Handle(own)); err == nil {
				t.Errorf("%s imported %q", s.Name(), own)
			}
			if _, err := s.Export(t.Context(), seg, strategy.Address(own)); err == nil && text != "SELF" && text != "*" {
				t.Errorf("%s exported to %q", s.Name(), own)
			}
		}
	})
}
