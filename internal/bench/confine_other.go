//go:build !linux

package bench

import "fmt"

func confined(cpus int, start func() error) error {
	if cpus > 0 {
		return fmt.Errorf("%w: processes are confined to CPUs only on Linux", ErrMissing)
	}
	return start()
}
