package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

type conformFlags struct {
	*globalFlags
	run, junit string
	seed       uint64
	soak       time.Duration
	json       bool
}

func conformCommand(g *globalFlags) *cobra.Command {
	f := conformFlags{globalFlags: g}
	cmd := &cobra.Command{
		Use:   "conform",
		Short: "Check that strategies neither leak, corrupt nor hang on this machine",
		Long: `Run the conformance suite on every strategy that is available here, or on those
given with --strategy. Cases that this machine or user cannot stage are skipped,
with the reason. $HANDOFF_TIME_SCALE multiplies every time limit.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("soak") && f.soak <= 0 {
				return usageError{errors.New("--soak needs a positive duration, such as 10m")}
			}
			return f.conform(cmd.Context(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&f.run, "run", "", "run only the cases whose names match `REGEX`")
	cmd.Flags().Uint64Var(&f.seed, "seed", 0, "make random choices from seed `N` (default $HANDOFF_SEED, or 1)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the findings as JSON")
	cmd.Flags().StringVar(&f.junit, "junit", "", "also write the findings to `FILE` as JUnit XML")
	cmd.Flags().DurationVar(&f.soak, "soak", 0, "instead of the cases, put each strategy under load and kills for `DURATION`")
	cmd.MarkFlagsMutuallyExclusive("run", "soak")
	return cmd
}

func (f conformFlags) conform(ctx context.Context, stdout io.Writer) error {
	cfg, err := f.load()
	if err != nil {
		return err
	}
	opts := conformance.Options{Seed: f.seed}
	if opts.Run, err = regexp.Compile(f.run); err != nil {
		return usageError{fmt.Errorf("--run: %w", err)}
	}
	if f.junit != "" { // a bad path shows now, not after a long run
		file, err := os.OpenFile(f.junit, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return usageError{fmt.Errorf("--junit: %w", err)}
		}
		_ = file.Close()
	}
	names, chosen := cfg.Strategy, f.strategy != ""
	if !chosen {
		names = append(registry.Names(), slices.Sorted(maps.Keys(cfg.Plugins))...)
	}
	r := report{rerun: f.rerun}
	for _, name := range names {
		cfg.Strategy = []string{name}
		switch err := f.examine(ctx, cfg, opts, &r); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, strategy.ErrInvalid):
			return usageError{err}
		case errors.Is(err, errors.ErrUnsupported) && !chosen:
			fmt.Fprintf(os.Stderr, "%s is not available here.\n", name)
		case err != nil:
			r.findings = append(r.findings, conformance.Finding{
				Strategy: name, Case: "open", Rules: "S10", Outcome: conformance.Fail, Expected: "the strategy to open", Found: err.Error(),
			})
		}
	}
	return f.publish(r, stdout)
}

func (f conformFlags) examine(ctx context.Context, cfg config.Config, opts conformance.Options, r *report) error {
	name := cfg.Strategy[0]
	if f.soak > 0 {
		finding, err := conformance.Soak(ctx, cfg, f.soak, opts, func(s conformance.Sample) {
			r.samples = append(r.samples, sample{name, s})
			fmt.Fprintf(os.Stderr, "%s %7v: %d messages (%s) verified, %d kills; %s shared, %d descriptors\n",
				name, s.Elapsed.Round(time.Second), s.Messages, units.Size(s.Bytes), s.Kills, units.Size(s.SharedBytes), s.Descriptors)
		})
		if err == nil {
			r.findings = append(r.findings, finding)
		}
		return err
	}
	var line statusLine
	defer line.set("")
	opts.Progress = func(finding conformance.Finding, done, total int) {
		line.set("%s: %d of %d: %s", name, done, total, finding.Case)
		if done == total {
			line.set("")
			fmt.Fprintf(os.Stderr, "%s: %d cases done.\n", name, total)
		}
	}
	findings, err := conformance.Run(ctx, cfg, opts)
	r.findings = append(r.findings, findings...)
	return err
}

func (f conformFlags) publish(r report, stdout io.Writer) error {
	write := r.writeTable
	if f.json {
		write = r.writeJSON
	}
	err := write(stdout)
	if f.junit != "" {
		err = errors.Join(err, os.WriteFile(f.junit, r.junit(), 0o666))
	}
	if failed := count(r.findings, conformance.Fail); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d cases failed", failed, len(r.findings)))
	}
	return err
}

// rerun returns the command that repeats a finding's case.
func (f conformFlags) rerun(finding conformance.Finding) string {
	command := "handoff conform --strategy " + shellQuote(finding.Strategy)
	if f.file != "" {
		command += " --config " + shellQuote(f.file)
	}
	if finding.Case == "open" {
		return command
	} else if f.soak > 0 {
		return fmt.Sprintf("%s --soak %v --seed %d", command, f.soak, finding.Seed)
	}
	return fmt.Sprintf("%s --run %s --seed %d", command, shellQuote("^"+finding.Case+"$"), finding.Seed)
}
