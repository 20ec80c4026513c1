package external_test

import (
	"fmt"
	"log"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategies/external"
	"github.com/handoff/handoff/strategy"
)

// This is the whole main function of a plugin.
func ExampleServe() {
	external.Serve(func(s registry.Settings) (strategy.Strategy, error) {
		return registry.Open(config.Config{Lease: s.Lease, AllowUIDs: s.AllowUIDs})
	})
}

// A host names the plugin in its configuration.
func Example() {
	cfg, _ := config.Parse([]byte(`
strategy = ["quota", "file_system"]

[plugins.quota]
command = ["./not-built-yet"]`))
	s, err := registry.Open(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println("fell back to", s.Name())
	// Output: fell back to file_system
}
