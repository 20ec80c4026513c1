package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff/internal/doctor"
	"github.com/handoff/handoff/internal/fault"
)

func doctorCommand(g *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Tell what works on this machine, and how to mend what does not",
		Long:  "Tell what works on this machine, and how to mend what does not.\nIt fails only if no configured strategy works.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.load()
			if err != nil {
				return err
			}
			checks := doctor.Examine(cmd.Context(), cfg)
			var rows [][]any
			for _, c := range checks {
				if rows = append(rows, []any{c.Status, c.Name, c.Detail}); c.Remedy != "" {
					rows = append(rows, []any{"", "", "remedy: " + c.Remedy})
				}
			}
			err = show(cmd.OutOrStdout(), asJSON, map[string]any{"checks": checks}, rows)
			if slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.Problem }) {
				return errors.New("the configuration cannot work here")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

// show prints value as JSON, or else rows as a table. Cells may hold the names of
// files and processes, which must not steer the terminal.
func show(out io.Writer, asJSON bool, value any, rows [][]any) error {
	if asJSON {
		return printJSON(out, value)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, fault.Printable(fmt.Sprint(cell)))
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}
