package config_test

import (
	"fmt"

	"github.com/handoff/handoff/config"
)

func ExampleParse() {
	cfg, err := config.Parse([]byte(`
strategy = ["file_system", "fd"]
max_memory = "2 GB"`))
	fmt.Println(cfg.Strategy, cfg.MaxMemory, cfg.Lease, err)
	// Output: [file_system file_descriptor] 2000000000 1m0s <nil>
}
