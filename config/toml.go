package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/handoff/handoff/internal/textfile"
	"github.com/handoff/handoff/internal/units"
)

const (
	maxFileSize = 1 << 20

	// The TOML parser takes time and memory in proportion to the square of the
	// nesting depth.
	maxDepth = 32
)

// stringsAndComments matches the parts of TOML in which punctuation means nothing.
var stringsAndComments = regexp.MustCompile(`(?s)#[^\n]*|"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?`)

func decodeTOML(data []byte) (map[string]any, error) {
	if len(data) > maxFileSize {
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	if tooDeep(text) {
		return nil, fmt.Errorf("keys, tables or lists nest deeper than the limit of %d", maxDepth)
	}
	var top map[string]any
	_, err = toml.Decode(text, &top)
	if bad, ok := errors.AsType[toml.ParseError](err); ok {
		lines := strings.Split(text, "\n")
		line := lines[min(max(bad.Position.Line, 1), len(lines))-1]
		return nil, fmt.Errorf("line %d, %.80q: %.200s%s", bad.Position.Line, strings.TrimSpace(line), bad.Message, syntaxHint(line))
	}
	return top, err
}

func tooDeep(text string) bool {
	var brackets, dots int
	for _, c := range []byte(stringsAndComments.ReplaceAllLiteralString(text, "")) {
		switch c {
		case '[', '{':
			brackets++
		case ']', '}':
			brackets = max(brackets-1, 0)
		case '.':
			dots++
		case ',', '\n':
			dots = 0
		}
		if brackets+dots > maxDepth {
			return true
		}
	}
	return false
}

var unquotedText = regexp.MustCompile(`=\s*\[?\s*([a-zA-Z/.]|[\d.]+\s*[a-zA-Zµ])`)

// syntaxHint names the usual causes that the parser's message does not.
func syntaxHint(line string) string {
	switch {
	case strings.ContainsAny(line, "“”‘’„"):
		return "; replace the curly quotes with straight ones"
	case strings.ContainsAny(line, "\u00a0\u2007\u202f\u200b\u3000\ufeff"):
		return "; the line has a no-break or invisible space, so type it again"
	case strings.Contains(line, `\`):
		return `; put a path with backslashes in single quotes, as in 'C:\data'`
	case unquotedText.MatchString(line):
		return "; put the value in quotes"
	}
	return ""
}

// MarshalTOML writes c as a file from which [Parse] and [Load] read the same
// settings, wherever that file is put. Zero fields are left out.
func (c Config) MarshalTOML() ([]byte, error) {
	if err := c.check(); err != nil {
		return nil, invalid(c.File, err)
	}
	file := struct {
		Strategy   any                       `toml:"strategy"`
		MaxMemory  string                    `toml:"max_memory,omitempty"`
		Lease      string                    `toml:"lease,omitempty"`
		Spin       string                    `toml:"spin,omitempty"`
		AllowUIDs  []int                     `toml:"allow_uids"`
		BaseDir    string                    `toml:"base_dir,omitempty"`
		Strategies map[string]map[string]any `toml:"strategies,omitempty"`
		Plugins    map[string]map[string]any `toml:"plugins,omitempty"`
	}{AllowUIDs: append([]int{}, c.AllowUIDs...), Strategies: c.Strategies, Plugins: c.Plugins}
	if len(c.Strategy) == 1 {
		file.Strategy = c.Strategy[0]
	} else if len(c.Strategy) > 1 {
		file.Strategy = c.Strategy
	}
	if c.MaxMemory != 0 {
		file.MaxMemory = units.ExactSize(c.MaxMemory)
	}
	if c.Lease != 0 {
		file.Lease = c.Lease.String()
	}
	if c.Spin != 0 {
		file.Spin = strings.Replace(max(c.Spin, 0).String(), "µ", "u", 1)
	}
	if len(c.Strategies)+len(c.Plugins) > 0 {
		file.BaseDir = c.BaseDir
	}
	var out bytes.Buffer
	encoder := toml.NewEncoder(&out)
	encoder.Indent = ""
	if err := encoder.Encode(file); err != nil {
		return nil, invalid(c.File, err)
	}
	return out.Bytes(), nil
}
