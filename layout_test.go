package handoff_test

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func runGo(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil || runtime.GOOS == "windows" && os.Getenv("WINEPREFIX") != "" {
		t.Skip("it needs a go command for this OS")
	}
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	ok(t, err)
	return string(out)
}

const module = "github.com/handoff/handoff"

func TestImportsRunOneWay(t *testing.T) {
	layers := [][]string{
		{"/strategy"},
		{"/config", "/strategies/fd", "/strategies/filesystem", "/strategies/winmapping"},
		{"/registry"},
		{""},
		{"/conformance", "/loader", "/goplugin", "/strategies/external"},
	}
	layerOf := func(path string) int {
		name, ours := strings.CutPrefix(path, module)
		return slices.IndexFunc(layers, func(layer []string) bool { return ours && slices.Contains(layer, name) })
	}
	checked := 0
	for line := range strings.Lines(runGo(t, "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")) {
		paths := strings.Fields(line)
		if layerOf(paths[0]) < 0 {
			continue
		}
		checked++
		for _, dep := range paths[1:] {
			host, _, _ := strings.Cut(dep, "/")
			heavy := strings.Contains(host, ".") && !regexp.MustCompile(`^(`+module+`|golang.org/x/sys|github.com/BurntSushi/toml)`).MatchString(dep)
			mayBeHeavy := paths[0] == module+"/goplugin" || paths[0] == module+"/strategies/external"
			if layerOf(dep) >= layerOf(paths[0]) || heavy && !mayBeHeavy || dep == "testing" && paths[0] != module+"/conformance" && !mayBeHeavy {
				t.Errorf("%s depends on %s", paths[0], dep)
			}
		}
	}
	if checked != len(slices.Concat(layers...)) {
		t.Errorf("only %d packages were found", checked)
	}
}

func TestReadmeProgramRuns(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	ok(t, err)
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)[1]
	mentions(t, runGo(t, "run", testenv.WriteFile(t, "main.go", string(program))), "hello from the parent")
}
