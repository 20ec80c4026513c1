package config_test

import (
	"encoding/binary"
	"io/fs"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/strategy"
)

const clean = `# µ makes the encoding matter
strategy = ["file_system", "file_descriptor"]
max_memory = "2GiB"
lease = "90s"
spin = "20us"
allow_uids = [1000, 1001]

[strategies.file_system]
dir = "données"
`

var cleanConfig = config.Config{
	Strategy: []string{"file_system", "file_descriptor"}, MaxMemory: 2 << 30, Lease: 90 * time.Second,
	Spin: 20 * time.Microsecond, AllowUIDs: []int{1000, 1001},
	Strategies: map[string]map[string]any{"file_system": {"dir": "données"}},
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func parse(t *testing.T, text string) config.Config {
	t.Helper()
	c, err := config.Parse([]byte(text))
	testenv.OK(t, err)
	return c
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\ufeff" + clean,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":  strings.TrimSpace(clean),
		"UTF-16LE":         asUTF16(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":         asUTF16(binary.BigEndian, "\ufeff"+clean),
		"UTF-16 no mark":   asUTF16(binary.LittleEndian, clean),
		"1 MiB to the dot": clean + strings.Repeat("\n", 1<<20-len(clean)),
		"other spellings": strings.NewReplacer(
			"max_memory", "Max-Memory", `"2GiB"`, `" 2 gib "`, `"90s"`, `"1 Min 30 seconds"`, "20us", "20 µs",
			`"file_system"`, `" FileSystem "`, "file_descriptor", "FD", "strategies.file_system", "Strategies.File-System",
		).Replace(clean),
	} {
		t.Run(name, func(t *testing.T) { same(t, parse(t, text), cleanConfig) })
	}
}

func TestDefaults(t *testing.T) {
	d := config.Default()
	same(t, parse(t, ""), d)
	same(t, parse(t, `strategy = "Auto"`), d)
	own := "file_descriptor"
	if runtime.GOOS == "windows" {
		own = "win_mapping"
	}
	same(t, d, config.Config{Strategy: []string{own}, MaxMemory: d.MaxMemory, Lease: time.Minute, Spin: 50 * time.Microsecond})
	same(t, parse(t, `spin = "0"`).Spin, config.NoSpin)
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		`"2GiB"`: 2 << 30, `"2 GB"`: 2e9, `"2g"`: 2 << 30, `"512Mi"`: 512 << 20, `"1.5k"`: 1536,
		`"4096"`: 4096, `4096`: 4096, `2e9`: 2e9, `"10 bytes"`: 10,
	} {
		same(t, parse(t, "max_memory = "+text).MaxMemory, want)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for text, words := range map[string][]string{
		`max_memroy = "1g"`:                 {"max_memroy", `did you mean "max_memory"`},
		"[platform.windows]\nleese = '1m'":  {"platform.windows", `"lease"`},
		"[platform.macos]":                  {`"darwin"`},
		"lease = '1m'\nLease = '2m'":        {"the same name"},
		`max_memory = "1,5GB"`:              {"max_memory", "comma"},
		`max_memory = "1.5"`:                {"no unit"},
		`max_memory = 0`:                    {"less than one byte"},
		`max_memory = "9999999999999t"`:     {"too large"},
		`max_memory = 2GiB`:                 {"line 1", "in quotes"},
		`lease = 60`:                        {"lease", "with a unit"},
		`lease = "1ms"`:                     {"minimum"},
		`lease = "0"`:                       {"minimum"},
		`spin = "-1us"`:                     {"negative"},
		`strategy = []`:                     {"empty"},
		`strategy = ""`:                     {"empty"},
		`strategy = “fd”`:                   {"curly quotes"},
		"strategy =\u00a0'fd'":              {"no-break"},
		`base_dir = "C:\Users"`:             {"single quotes"},
		`allow_uids = ["alice"]`:            {"numeric"},
		`allow_uids = [-1]`:                 {"not a user ID"},
		`strategies = 1`:                    {"tables"},
		"# caf\xe9":                         {"line 1", "UTF-8"},
		"\xff\xfe\x00\x00":                  {"UTF-32"},
		strings.Repeat("\n", 1<<20+1):       {"1 MiB"},
		"a = " + strings.Repeat("[", 1<<19): {"deeper"},
		strings.Repeat("a.", 1<<18) + "a=1": {"deeper"},
	} {
		path := testenv.WriteFile(t, "my.toml", text)
		_, err := config.Load(path)
		testenv.Want(t, err, strategy.ErrInvalid)
		testenv.Mentions(t, err, append(words, path)...)
	}
}

func TestPlatformTablesOverride(t *testing.T) {
	const text = `
strategy = "file_system"
lease = "2m"
[strategies.mine]
kept = 1
changed = 1
[platform.Windows]
strategy = "win_mapping"
[platform.Windows.strategies.Mine]
Changed = 2`
	for goos, want := range map[string]struct {
		strategy string
		changed  int64
	}{"linux": {"file_system", 1}, "windows": {"win_mapping", 2}} {
		got, err := config.ParseFor([]byte(text), goos)
		testenv.OK(t, err)
		same(t, got, config.Config{
			Strategy: []string{want.strategy}, Lease: 2 * time.Minute,
			Strategies: map[string]map[string]any{"mine": {"kept": int64(1), "changed": want.changed}},
		})
	}
}

func TestLoadAndTheEnvironment(t *testing.T) {
	load := func(path string) config.Config {
		c, err := config.Load(path)
		testenv.OK(t, err)
		return c
	}
	t.Setenv("HANDOFF_CONFIG", "")
	t.Setenv("HANDOFF_STRATEGY", "")
	path := testenv.WriteFile(t, "handoff.toml", clean)
	t.Chdir(filepath.Dir(path))
	same(t, load(""), config.Default()) // no file is read unless named

	t.Setenv("HANDOFF_CONFIG", path)
	same(t, load("").Lease, cleanConfig.Lease)
	same(t, load("").BaseDir, filepath.Dir(path))
	same(t, load(testenv.WriteFile(t, "other.toml", "lease = '5s'")).Lease, 5*time.Second)

	t.Setenv("HANDOFF_STRATEGY", " Win-Mapping, fd")
	same(t, load("").Strategy, []string{"win_mapping", "file_descriptor"})
	same(t, parse(t, clean), cleanConfig)

	_, err := config.Load("missing.toml")
	testenv.Want(t, err, fs.ErrNotExist)
}

func TestWrittenConfigReadsBack(t *testing.T) {
	odd := config.Default()
	odd.Spin, odd.MaxMemory, odd.BaseDir = config.NoSpin, 12345, `C:\a "b"`
	odd.Plugins = map[string]map[string]any{"my plugin": {"command": []any{"./x", "$(y)\n"}}}
	for _, c := range []config.Config{config.Default(), cleanConfig, odd} {
		text, err := c.MarshalTOML()
		testenv.OK(t, err)
		same(t, parse(t, string(text)), c)
	}
}
