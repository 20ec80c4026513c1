package bench

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/handoff/handoff/internal/units"
)

// A Report is the outcome of a run. Its JSON is what "handoff bench --json" prints.
type Report struct {
	Platform    string       `json:"platform"`
	CPUs        int          `json:"cpus"`
	Strategy    string       `json:"strategy"`
	Rounds      int          `json:"rounds"`
	Figures     []Figure     `json:"figures"`
	Comparisons []Comparison `json:"comparisons"`
}

// A Figure is a contender's median time for one operation.
type Figure struct {
	Work           string  `json:"work"`
	Name           string  `json:"name"`
	Size           int     `json:"size,omitempty"`
	Nanoseconds    float64 `json:"ns,omitempty"`
	BytesPerSecond float64 `json:"bytes_per_second,omitempty"`
	Missing        string  `json:"missing,omitempty"`
}

// Label returns how a Target names a contender.
func Label(name string, size int) string {
	if size == 0 {
		return name
	}
	return name + ", " + units.Size(size)
}

func (f Figure) label() string { return Label(f.Name, f.Size) }

// A Comparison is how a Target fared.
type Comparison struct {
	Work   string  `json:"work"`
	Of     string  `json:"of"`
	To     string  `json:"to,omitempty"`
	Value  float64 `json:"value"`
	AtMost float64 `json:"at_most"`
	Met    bool    `json:"met"`
}

func (r *Report) judge(work string, t Target, value float64) {
	r.Comparisons = append(r.Comparisons, Comparison{work, t.Of, t.To, value, t.AtMost, value <= t.AtMost})
}

// WriteTable writes r for people.
func (r Report) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "%s, %d CPUs, %s; medians of %d rounds\n\nwork\tcontender\ttime\n", r.Platform, r.CPUs, r.Strategy, r.Rounds)
	for _, f := range r.Figures {
		text := Duration(f.Nanoseconds)
		if f.Missing != "" {
			text = f.Missing
		} else if f.BytesPerSecond > 0 {
			text += fmt.Sprintf(" (%.3g GB/s)", f.BytesPerSecond/1e9)
		}
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\n", f.Work, f.label(), text)
	}
	_, _ = fmt.Fprint(w, "\nwork\tof\tto\tvalue\ttarget\n")
	for _, c := range r.Comparisons {
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\t≤ %s%s\n", c.Work, c.Of, c.To, number(c.Value), number(c.AtMost), map[bool]string{false: "  MISSED"}[c.Met])
	}
	return w.Flush()
}

func number(value float64) string {
	switch {
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value > 0 && value <= 0.05:
		return fmt.Sprintf("1/%.0f", 1/value)
	}
	return fmt.Sprintf("%.3g", value)
}

// Duration writes nanoseconds to three digits.
func Duration(ns float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.3g s", ns)
}
