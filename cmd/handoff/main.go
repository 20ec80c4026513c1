// Command handoff moves streams between processes through shared memory, and
// inspects, checks and measures handoff on this machine.
//
// Results go to stdout and messages to stderr. The exit code is 0 for success,
// 1 for a failure, and 2 for bad usage or configuration.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/bench"
	"github.com/handoff/handoff/registry"
	_ "github.com/handoff/handoff/strategies/external" // for [plugins.NAME]
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	bench.ServeIfChild() // and so for the conformance suite too
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)                            // a second Ctrl-C ends the process at once
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout is an error like any other

	var started bool // until then, an error is cobra's objection to the command line
	root := rootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "handoff:", strings.TrimPrefix(err.Error(), "handoff: "))
	if !started {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	if _, mistaken := errors.AsType[usageError](err); mistaken || !started {
		return exitUsage
	}
	return exitFailure
}

// A usageError is a mistake in the arguments or the configuration.
type usageError struct{ error }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "handoff",
		Short:             "Hand memory between processes without copying it",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErrln(cmd.UsageString())
			return usageError{errors.New("name a command")}
		},
	}
	g := new(globalFlags)
	root.PersistentFlags().StringVar(&g.file, "config", "", "read settings from this TOML `FILE` (default $HANDOFF_CONFIG)")
	root.PersistentFlags().StringVar(&g.strategy, "strategy", "", "use the strategy `NAME`, or the first that works of a comma-separated list")
	root.AddCommand(sendCommand(g), recvCommand(g), configCommand(g), conformCommand(g), benchCommand(g), doctorCommand(g), lsCommand(g), gcCommand(g))
	return root
}

// version is what the go command derives from the module's tag or commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(unknown)"
}

type globalFlags struct{ file, strategy string }

// load returns the effective configuration: flags, then the environment, then
// the file, then the defaults.
func (g *globalFlags) load() (config.Config, error) {
	cfg, err := config.Load(g.file)
	if err == nil && g.strategy != "" {
		cfg.Strategy = strings.Split(g.strategy, ",")
		cfg, err = cfg.Resolve()
	}
	if err == nil {
		err = registry.Check(cfg)
	}
	if err != nil {
		return cfg, usageError{err}
	}
	return cfg, nil
}

func configCommand(g *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Print the effective configuration as TOML",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.load()
			if err != nil {
				return err
			}
			text, err := cfg.MarshalTOML()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
