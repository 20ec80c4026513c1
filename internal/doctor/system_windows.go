package doctor

import "github.com/handoff/handoff/config"

// Windows has no directory, reaper or limit that matters, but that on commit.
func systemChecks(config.Config) []Check { return nil }
