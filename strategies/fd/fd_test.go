//go:build unix

package fd_test

import (
	"os"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategies/fd"
	"github.com/handoff/handoff/strategy"
)

func TestMain(m *testing.M) {
	registry.Register("unlinked", func(s registry.Settings) (strategy.Strategy, error) {
		return fd.OpenUnlinked(fd.Options{Lease: s.Lease, AllowUIDs: s.AllowUIDs, SocketDir: os.TempDir()})
	})
	conformance.ServeIfChild()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	conformance.Test(t, config.Config{Strategy: []string{"file_descriptor"}})
}

// This is the strategy as macOS and FreeBSD have it, with sockets in a
// directory, which is also what socket_dir gives on Linux.
func TestConformanceOfUnlinkedFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it shares its concurrent code with the other variant")
	}
	conformance.Test(t, config.Config{Strategy: []string{"unlinked"}})
}
