// Package spelling matches the names in a configuration leniently, and
// suggests the right one when it cannot.
package spelling

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Fold returns what is left of name without letter case, '-', '_' and spaces.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Match returns the one of valid that name spells. The error of a name that
// spells none calls it a noun, and offers the nearest.
func Match(noun, name string, valid []string) (string, error) {
	folded := Fold(name)
	if i := slices.IndexFunc(valid, func(v string) bool { return Fold(v) == folded }); i >= 0 {
		return valid[i], nil
	}
	if len(valid) == 0 {
		return "", fmt.Errorf("unknown %s %.80q: none is accepted here", noun, name)
	}
	folded = folded[:min(len(folded), 80)]
	nearest := slices.MinFunc(valid, func(a, b string) int { return unlikeness(folded, Fold(a)) - unlikeness(folded, Fold(b)) })
	return "", fmt.Errorf("unknown %s %.80q: did you mean %q? (valid: %s)", noun, name, nearest, strings.Join(valid, ", "))
}

// unlikeness is the edit distance, except that an abbreviation counts as close.
func unlikeness(a, b string) int {
	if len(a) > 2 && (strings.Contains(a, b) || strings.Contains(b, a)) {
		return 1
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// Rekey returns table with each key spelled as in valid.
func Rekey(noun string, table map[string]any, valid []string) (map[string]any, error) {
	return Respell(table, func(key string) (string, error) { return Match(noun, key, valid) })
}

// Respell returns table with each key replaced by its spelling. Two keys with
// one spelling are an error, since either choice would ignore a setting.
func Respell[V any](table map[string]V, spell func(string) (string, error)) (map[string]V, error) {
	out := make(map[string]V, len(table))
	seen := make(map[string]string, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		spelled, err := spell(key)
		if err != nil {
			return nil, err
		}
		if earlier, ok := seen[Fold(spelled)]; ok {
			return nil, fmt.Errorf("%.80q and %.80q are the same name: keep one", earlier, key)
		}
		seen[Fold(spelled)], out[spelled] = key, table[key]
	}
	return out, nil
}

// The strategies that come with handoff.
const (
	FileDescriptor = "file_descriptor"
	FileSystem     = "file_system"
	WinMapping     = "win_mapping"
)

// Strategy returns the usual spelling of a built-in strategy's name, and any
// other name trimmed.
func Strategy(name string) string {
	switch Fold(name) {
	case "fd", Fold(FileDescriptor):
		return FileDescriptor
	case Fold(FileSystem):
		return FileSystem
	case Fold(WinMapping):
		return WinMapping
	}
	return strings.TrimSpace(name)
}
