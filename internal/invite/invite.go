// Package invite tells a child process, through its environment, where its
// parent listens and how to configure a Node to match.
package invite

import (
	"os"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
)

const configSuffix = "_CONFIG"

// Env returns the entries that invite a child to dial name: variable holds the
// name, and variable_CONFIG holds cfg as TOML.
func Env(variable, name string, cfg config.Config) ([]string, error) {
	text, err := cfg.MarshalTOML()
	return []string{variable + "=" + name, variable + configSuffix + "=" + string(text)}, err
}

// An Invitation is what Env gave to this process. Name is "" if there was none.
type Invitation struct{ Name, config string }

// Take removes an invitation from the environment, so that this process's own
// children do not take it for theirs.
func Take(variable string) Invitation {
	in := Invitation{os.Getenv(variable), os.Getenv(variable + configSuffix)}
	_, _ = os.Unsetenv(variable), os.Unsetenv(variable+configSuffix)
	return in
}

// Open returns a Node with the parent's configuration.
func (in Invitation) Open() (*handoff.Node, error) {
	cfg, err := config.Parse([]byte(in.config))
	if err != nil {
		return nil, err
	}
	return handoff.Open(cfg)
}
