package testenv

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Golden returns the path of a file that records the first release's formats.
func Golden(t testing.TB, name string) string {
	t.Helper()
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "testdata", "v1", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Fatalf("testdata/v1/%s is missing", name)
	return ""
}

// GoldenLines returns the rest of each line of such a file, by its first word.
func GoldenLines(t testing.TB, name string) map[string]string {
	t.Helper()
	text, err := os.ReadFile(Golden(t, name))
	OK(t, err)
	lines := make(map[string]string)
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] != "#" {
			lines[words[0]] = strings.Join(words[1:], "")
		}
	}
	return lines
}

// GoldenWire returns the recorded frames and other bytes, by name.
func GoldenWire(t testing.TB) map[string][]byte {
	t.Helper()
	all := make(map[string][]byte)
	for name, digits := range GoldenLines(t, "wire.txt") {
		data, err := hex.DecodeString(digits)
		OK(t, err)
		all[name] = data
	}
	return all
}
