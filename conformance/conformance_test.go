package conformance_test

import (
	"os"
	"testing"

	"github.com/handoff/handoff/conformance"
)

func TestMain(m *testing.M) {
	conformance.ServeIfChild()
	os.Exit(m.Run())
}
