package winmapping_test

import (
	"os"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
)

func TestMain(m *testing.M) {
	conformance.ServeIfChild()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	conformance.Test(t, config.Config{Strategy: []string{"win_mapping"}})
}
