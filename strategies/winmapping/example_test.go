package winmapping_test

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/handoff/handoff/strategies/winmapping"
)

func ExampleOpen() {
	s, err := winmapping.Open(winmapping.Options{})
	if err == nil {
		defer s.Close()
	}
	fmt.Println("works only on Windows:", errors.Is(err, errors.ErrUnsupported) == (runtime.GOOS != "windows"))
	// Output: works only on Windows: true
}
