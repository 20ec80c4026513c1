package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/handoff/handoff/conformance"
)

// A report is the result of handoff conform, in each of its forms.
type report struct {
	findings []conformance.Finding
	samples  []sample
	rerun    func(conformance.Finding) string
}

type sample struct {
	strategy string
	conformance.Sample
}

func count(findings []conformance.Finding, outcome conformance.Outcome) (n int) {
	for _, f := range findings {
		if f.Outcome == outcome {
			n++
		}
	}
	return n
}

// group sorts findings by a key, in the order in which the keys first appear.
func (r report) group(key func(conformance.Finding) string) (groups [][]conformance.Finding) {
	for _, f := range r.findings {
		i := slices.IndexFunc(groups, func(g []conformance.Finding) bool { return key(g[0]) == key(f) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func (r report) byStrategy() [][]conformance.Finding {
	return r.group(func(f conformance.Finding) string { return f.Strategy })
}

func (r report) writeTable(w io.Writer) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	strategies := r.byStrategy()
	heading := []string{"case", "rules"}
	for _, column := range strategies {
		heading = append(heading, column[0].Strategy)
	}
	_, _ = fmt.Fprintln(table, strings.Join(heading, "\t"))
	for _, row := range r.group(func(f conformance.Finding) string { return f.Case }) {
		cells := append([]string{row[0].Case, row[0].Rules}, slices.Repeat([]string{"-"}, len(strategies))...)
		for _, f := range row {
			cells[2+slices.Index(heading[2:], f.Strategy)] = strings.Replace(string(f.Outcome), "fail", "FAIL", 1)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // to memory
	for _, f := range r.findings {
		if f.Outcome == conformance.Skip {
			fmt.Fprintf(&text, "\n%s", f)
		}
	}
	for _, f := range r.findings {
		if f.Outcome == conformance.Fail {
			fmt.Fprintf(&text, "\n\n%s\n  again:    %s", f, r.rerun(f))
		}
	}
	text.WriteString("\n")
	for _, column := range strategies {
		fmt.Fprintf(&text, "%s: %d passed, %d failed, %d skipped\n",
			column[0].Strategy, count(column, conformance.Pass), count(column, conformance.Fail), count(column, conformance.Skip))
	}
	_, err := text.WriteTo(w)
	return err
}

func (r report) writeJSON(w io.Writer) error {
	type object = map[string]any
	findings, samples := []object{}, []object{}
	for _, f := range r.findings {
		findings = append(findings, object{
			"strategy": f.Strategy, "case": f.Case, "rules": strings.Fields(f.Rules), "outcome": f.Outcome,
			"expected": f.Expected, "found": f.Found, "seed": f.Seed, "seconds": f.Elapsed.Seconds(), "again": r.rerun(f),
		})
	}
	for _, s := range r.samples {
		samples = append(samples, object{
			"strategy": s.strategy, "seconds": s.Elapsed.Seconds(), "messages": s.Messages, "bytes": s.Bytes,
			"kills": s.Kills, "shared_bytes": s.SharedBytes, "descriptors": s.Descriptors,
		})
	}
	return printJSON(w, object{"findings": findings, "samples": samples})
}

func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func (r report) junit() []byte {
	type note struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testcase struct {
		Class   string  `xml:"classname,attr"`
		Name    string  `xml:"name,attr"`
		Seconds float64 `xml:"time,attr"`
		Failure *note   `xml:"failure"`
		Skipped *note   `xml:"skipped"`
	}
	type testsuite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testcase `xml:"testcase"`
	}
	var root struct {
		XMLName xml.Name    `xml:"testsuites"`
		Suites  []testsuite `xml:"testsuite"`
	}
	for _, findings := range r.byStrategy() {
		suite := testsuite{findings[0].Strategy, len(findings), count(findings, conformance.Fail), count(findings, conformance.Skip), nil}
		for _, f := range findings {
			c := testcase{Class: f.Strategy, Name: f.Case, Seconds: float64(f.Elapsed.Milliseconds()) / 1000}
			switch f.Outcome {
			case conformance.Fail:
				c.Failure = &note{"expected " + f.Expected, fmt.Sprintf("%s\n  again:    %s", f, r.rerun(f))}
			case conformance.Skip:
				c.Skipped = &note{Message: f.Found}
			}
			suite.Cases = append(suite.Cases, c)
		}
		root.Suites = append(root.Suites, suite)
	}
	body, _ := xml.MarshalIndent(root, "", "  ") // these types always marshal
	return fmt.Appendf(nil, "%s%s\n", xml.Header, body)
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
