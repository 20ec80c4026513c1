package registry_test

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// A witness is a strategy that only remembers its settings.
type witness struct {
	strategy.Strategy
	lease time.Duration
	table struct {
		MaxFiles int `toml:"max_files"`
		Log      string
	}
}

func init() {
	registry.Register("test_witness", func(s registry.Settings) (strategy.Strategy, error) {
		w := &witness{lease: s.Lease}
		err := s.Decode(&w.table)
		w.table.Log = s.Path(w.table.Log)
		return w, err
	})
	registry.Register("absent", func(registry.Settings) (strategy.Strategy, error) { return nil, errors.ErrUnsupported })
}

func open(t *testing.T, text string) (s strategy.Strategy, path string, err error) {
	t.Setenv("HANDOFF_STRATEGY", "")
	path = testenv.WriteFile(t, "my.toml", text)
	cfg, err := config.Load(path)
	testenv.OK(t, err)
	s, err = registry.Open(cfg)
	return s, path, err
}

func TestFactoryGetsItsTable(t *testing.T) {
	s, path, err := open(t, "strategy = ['absent', 'TestWitness']\nlease = '3s'\n[strategies.test-witness]\nMax-Files = 7\nlog = 'a.log'")
	testenv.OK(t, err)
	if w := s.(*witness); w.lease != 3*time.Second || w.table.MaxFiles != 7 || w.table.Log != filepath.Join(filepath.Dir(path), "a.log") {
		t.Errorf("the factory saw %+v", w)
	}
}

func TestMistakesAreNotPassedOver(t *testing.T) {
	for text, words := range map[string][]string{
		"strategy = ['auto', 'file_sistem']":   {"file_sistem", `did you mean "file_system"`},
		"[strategies.filesystm]":               {`"file_system"`},
		"[strategies.file_system]\ndirr = 'x'": {"[strategies.file_system]", `"dir"`},
		"[strategies.fd]\nsocket_dir = 1":      {"socket_dir"},
		"[plugins.mine]":                       {"[plugins.mine]", "command"},
		"[plugins.fd]\ncommand = ['x']":        {"taken"},

		"strategy = ['test_witness', 'auto']\n[strategies.test_witness]\nmax_file = 1": {`"max_files"`},
	} {
		_, path, err := open(t, text)
		testenv.Want(t, err, strategy.ErrInvalid)
		testenv.Mentions(t, err, append(words, path)...)
	}
}

func TestEveryFailureOfAListIsReported(t *testing.T) {
	foreign := "win_mapping"
	if runtime.GOOS == "windows" {
		foreign = "file_descriptor"
	}
	_, _, err := open(t, "strategy = ['"+foreign+"', 'mine']\n[plugins.mine]\ncommand = ['x']")
	testenv.Want(t, err, errors.ErrUnsupported)
	testenv.Mentions(t, err, foreign, "mine")
}

func TestMissingDirectorySaysWhatToSet(t *testing.T) {
	testenv.NotOnWindows(t, "file_system has no directory there")
	const table = "\n[strategies.file_system]\ndir = '/no/such/shm'"
	_, _, err := open(t, "strategy = 'file_system'"+table)
	testenv.Mentions(t, err, "/no/such/shm", "dir")

	s, _, err := open(t, "strategy = ['file_system', 'auto']"+table)
	testenv.OK(t, err)
	testenv.Mentions(t, s.Name(), "file_descriptor")
	testenv.OK(t, s.Close())
}

func TestRegister(t *testing.T) {
	if got := registry.Names(); !slices.Equal(got, []string{"absent", "file_descriptor", "file_system", "test_witness", "win_mapping"}) {
		t.Errorf("the names are %q", got)
	}
	for _, name := range []string{"FD", "Test-Witness", "auto", ""} {
		func() {
			defer func() { testenv.Mentions(t, recover(), "cannot register") }()
			registry.Register(name, func(registry.Settings) (strategy.Strategy, error) { return nil, nil })
		}()
	}
}
