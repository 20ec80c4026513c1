package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff/internal/inventory"
	"github.com/handoff/handoff/internal/units"
)

func lsCommand(g *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List this user's segments with their holders, and anything stale",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.load()
			if err != nil {
				return err
			}
			l, err := inventory.List(cfg)
			if errors.Is(err, errors.ErrUnsupported) {
				return err
			}
			rows, total := [][]any{{"kind", "size", "id", "held by"}}, int64(0)
			for _, s := range l.Segments {
				var holders []string
				for _, h := range s.Holders {
					holders = append(holders, fmt.Sprintf("%d (%s)", h.PID, h.Name))
				}
				rows = append(rows, []any{s.Kind, units.Size(s.Bytes), s.ID, cmp.Or(strings.Join(holders, ", "), "a process that cannot be seen from here")})
				total += s.Bytes
			}
			for _, s := range l.Stale {
				rows = append(rows, []any{"stale", units.Size(s.Bytes), "", "nobody: " + s.Path})
			}
			err = errors.Join(err, show(cmd.OutOrStdout(), asJSON, l, rows))
			cmd.PrintErrf("%d segments, %s in all; %d stale directories for 'handoff gc'\n", len(l.Segments), units.Size(total), len(l.Stale))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}

func gcCommand(g *globalFlags) *cobra.Command {
	var asJSON, dryRun bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove what provably dead processes have left behind",
		Long: "Remove the directories of this user's dead instances. A directory is dead only if\n" +
			"the kernel has dropped its lock, so nothing of a stopped or unseen process is touched.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.load()
			if err != nil {
				return err
			}
			dead, err := inventory.Collect(cfg, dryRun)
			verb := map[bool]string{false: "removed", true: "would remove"}[dryRun]
			var rows [][]any
			for _, d := range dead {
				rows = append(rows, []any{verb, units.Size(d.Bytes), d.Path})
			}
			err = errors.Join(err, show(cmd.OutOrStdout(), asJSON, map[string]any{"dry_run": dryRun, "stale": dead}, rows))
			cmd.PrintErrf("%s %d directories\n", verb, len(dead))
			return err
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only tell what would be removed")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the directories as JSON")
	return cmd
}
