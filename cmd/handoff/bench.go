package main

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff/internal/bench"
)

func benchCommand(g *globalFlags) *cobra.Command {
	var (
		opts   bench.Options
		run    string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure handoff on this machine, beside a socket and the hardware's floors",
		Long: `Measure handoff between real processes, beside a socket and the hardware's floors.
Contenders take turns in short rounds, and each comparison is the median of their
ratios. A missed target is shown, but is no failure.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.load()
			if err != nil {
				return err
			}
			if opts.Run, err = regexp.Compile(run); err != nil {
				return usageError{fmt.Errorf("--run: %w", err)}
			} else if opts.Rounds < 1 {
				return usageError{errors.New("--rounds must be at least 1")}
			}
			var line statusLine
			opts.Progress = func(work string) { line.set("measuring: %s", work) }
			suite := bench.Suite{Config: cfg}
			report, err := bench.Run(cmd.Context(), suite, suite.Works(), opts)
			switch line.set(""); {
			case err != nil:
				return err
			case len(report.Figures)+len(report.Comparisons) == 0:
				return usageError{fmt.Errorf("no work matches %q", run)}
			case asJSON:
				return printJSON(cmd.OutOrStdout(), report)
			}
			return report.WriteTable(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&run, "run", "", "measure only the work whose name matches `REGEX`")
	cmd.Flags().IntVar(&opts.Rounds, "rounds", 21, "give each contender `N` turns")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}
