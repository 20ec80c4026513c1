// Chart draws the round trips of a report as SVG: chart <results.json >chart.svg
package main

import (
	"encoding/json"
	"fmt"
	"html"
	"log"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/handoff/handoff/internal/bench"
	"github.com/handoff/handoff/internal/units"
)

// Both axes are logarithmic: 64 B to 64 MiB, and 100 ns to 1 s.
func x(size int) float64   { return 70 + 24*(math.Log2(float64(size))-6) }
func y(ns float64) float64 { return 390 - 50*(math.Log10(ns)-2) }

type series struct {
	name, points string
	end          float64 // y
}

func main() {
	var report bench.Report
	if err := json.NewDecoder(os.Stdin).Decode(&report); err != nil {
		log.Fatal("read the report: ", err)
	}
	fmt.Println(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 430" font-family="sans-serif" font-size="12">`)
	fmt.Println(`<rect width="800" height="430" fill="white"/><text x="70" y="22" font-size="15">Round trip between two processes, by payload (lower is better)</text>`)
	for ns := 1e2; ns <= 1e9; ns *= 10 {
		fmt.Printf(`<path d="M70 %.0fh480" stroke="#ddd"/><text x="62" y="%.0f" text-anchor="end">%s</text>`+"\n", y(ns), y(ns)+4, bench.Duration(ns))
	}
	for _, size := range bench.TripSizes {
		fmt.Printf(`<text x="%.0f" y="415" text-anchor="middle">%s</text>`+"\n", x(size), units.Size(size))
	}
	label := 0.0
	for _, s := range seriesOf(report) {
		colour, width := "#777", 1.2
		if strings.HasPrefix(s.name, "handoff") || s.name == "goplugin" {
			colour, width = "#0b62c4", 2.5
		}
		label = max(label+14, s.end+4) // so that none overlap
		fmt.Printf(`<polyline points="%s 562,%.0f" fill="none" stroke="%s" stroke-width="%g"/><text x="566" y="%.0f" fill="%[3]s">%[6]s</text>`+"\n",
			s.points, label-4, colour, width, label, html.EscapeString(s.name))
	}
	fmt.Println("</svg>")
}

// seriesOf returns the slowest first.
func seriesOf(report bench.Report) (all []series) {
	for _, f := range report.Figures {
		if !slices.Contains([]string{bench.RoundTrip, "round trip to Python", "go-plugin call"}, f.Work) || f.Missing != "" {
			continue
		}
		i := slices.IndexFunc(all, func(s series) bool { return s.name == f.Name })
		if i < 0 {
			i, all = len(all), append(all, series{name: f.Name})
		}
		sizes := []int{f.Size}
		if f.Size == 0 { // a floor, at any size
			sizes = bench.TripSizes
		}
		for _, size := range sizes {
			all[i].points += fmt.Sprintf("%.0f,%.0f ", x(size), y(f.Nanoseconds))
		}
		all[i].end = y(f.Nanoseconds)
	}
	slices.SortFunc(all, func(a, b series) int { return int(a.end - b.end) })
	return all
}
