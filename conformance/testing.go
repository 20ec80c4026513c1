package conformance

import (
	"regexp"
	"strings"
	"testing"

	"github.com/handoff/handoff/config"
)

// Test runs every case on the first strategy that cfg names, each as a subtest
// of t. TestMain must call [ServeIfChild].
func Test(t *testing.T, cfg config.Config) {
	t.Helper()
	r, err := newRun(t.Context(), cfg, Options{})
	if err != nil {
		t.Fatal(err)
	}
	r.each(func(c testCase) {
		t.Run(c.name, func(t *testing.T) {
			switch f := r.stage(t.Context(), c); f.Outcome {
			case Fail:
				exact := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
				t.Errorf("%s\n  again:    %s=%d go test -run '%s'", f, seedEnv, f.Seed, exact)
			case Skip:
				t.Skip(f.Found)
			}
		})
	})
}
