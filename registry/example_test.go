package registry_test

import (
	"fmt"
	"log"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/registry"
)

func ExampleOpen() {
	s, err := registry.Open(config.Config{Strategy: []string{"FileSystem", "auto"}})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Name())
	// Output: file_system
}
