package registry

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/spelling"
)

// Settings are what a [Factory] needs from the configuration.
type Settings struct {
	// Lease is how long a handle waits to be imported. It is positive.
	Lease time.Duration

	// AllowUIDs names the other users to admit. A strategy that cannot do so
	// fails with errors.ErrUnsupported if there are any.
	AllowUIDs []int

	table   map[string]any
	header  string
	file    string
	baseDir string
}

func newSettings(cfg config.Config, header string, table map[string]any) Settings {
	return Settings{
		Lease: cfg.Lease, AllowUIDs: slices.Clone(cfg.AllowUIDs),
		table: table, header: header, file: cfg.File, baseDir: cfg.BaseDir,
	}
}

// position matches where the TOML decoder found an error. The line is not one
// of the user's file.
var position = regexp.MustCompile(`^toml: (?:line \d+ )?\(last key "(.*?)"\)`)

// Decode stores the strategy's own [strategies.NAME] table in the struct that v
// points to. Fields are named by their `toml` tags, and those that the table
// does not set keep their values. Keys ignore letter case, '-' and '_'. A key
// with no field is an error that gives the nearest spelling.
func (s Settings) Decode(v any) error {
	t := reflect.TypeOf(v)
	if t == nil || t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		return s.mistake(fmt.Errorf("decoding needs a pointer to a struct, not %T", v))
	}
	if len(s.table) == 0 {
		return nil
	}
	table, err := spelling.Rekey("key", s.table, keysOf(t.Elem()))
	if err != nil {
		return s.mistake(err)
	}
	text, err := toml.Marshal(table)
	if err != nil {
		return s.mistake(err)
	}
	meta, err := toml.Decode(string(text), v)
	if err != nil {
		return s.mistake(errors.New(position.ReplaceAllString(err.Error(), "$1")))
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return s.mistake(fmt.Errorf("unknown key %q", unknown[0]))
	}
	return nil
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		tag, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if field.IsExported() && !field.Anonymous && tag != "-" {
			keys = append(keys, cmp.Or(tag, strings.ToLower(field.Name)))
		}
	}
	return keys
}

// Path resolves a path from the strategy's table: a relative one is relative to
// the configuration file. "" stays "".
func (s Settings) Path(path string) string {
	if path == "" || s.baseDir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.baseDir, path)
}

func (s Settings) mistake(err error) error { return mistake(s.file, "["+s.header+"]", err) }
